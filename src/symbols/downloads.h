/* downloads.h - asks debuginfod on a thread of its own, so that a slow server holds up nothing else.
 *
 * Threading: one caller at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <time.h>

struct downloads;

struct downloads *downloads_start(void);

/* Cancels the rest, which may take a second. Takes NULL too. */
void downloads_stop(struct downloads *downloads);

/* Returns a ticket, never 0, which is the same each time for one build id. */
size_t downloads_order(struct downloads *downloads, const char *build_id);

/* The local copy, valid until the stop. NULL if it has not come, or never will. */
const char *downloads_path(struct downloads *downloads, size_t ticket);

/* Waits for all orders, up to a time of CLOCK_MONOTONIC. False: some are still open. */
bool downloads_await(struct downloads *downloads, struct timespec deadline);
