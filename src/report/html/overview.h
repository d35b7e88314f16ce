/* overview.h - the part of a page's data that is read first, as web/types.js describes it. */
#pragma once

#include "report/html/frames.h"
#include "report/html/scopes.h"

json_t *overview_of(struct scopes *scopes, enum metric first_metric);

/* The timeline, resident memory, sizes, threads and the list of pictures. */
void overview_add_measurements(json_t *page, const struct selection *selection);

/* JavaScript holds every number as a double anyway. */
static inline json_t *number_value(uint64_t number)
{
	return json_integer((json_int_t)MIN(number, (uint64_t)INT64_MAX));
}
