/* series_name.h - the `name` parameter of Pyroscope's /ingest: "service{key=value,...}". */
#pragma once

#include <stddef.h>

#include "base/message.h"

/* Labels are "KEY=VALUE"; of a repeated key the last counts. service_name is "ddmem" and host is this
 * machine unless they are given. Returns a string to free, or NULL with the cause in *failure. */
char *series_name(const char *const *labels, size_t count, struct failure *failure);
