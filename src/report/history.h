/* history.h - the views of a profile's timeline, and of its allocations by size and by thread. */
#pragma once

#include <jansson.h>

#include "report/estimate.h"
#include "report/sections.h"

/* Marked as an estimate if the profile was sampled. */
static inline struct unit_text format_recorded(const struct profile *profile, enum metric metric,
                                               uint64_t value)
{
	return format_estimate(metric, value, profile->sample_interval != 0);
}

/* The summary's sparkline. Returns the lines printed: none for a short run, or if stacks are filtered. */
size_t print_timeline(struct screen *screen, const struct selection *selection, enum metric metric);

void print_growth(struct screen *screen, const struct selection *selection, const struct view *view);
void print_sizes(struct screen *screen, const struct selection *selection);
void print_threads(struct screen *screen, const struct selection *selection, const struct view *view);

/* New values, for the JSON report. */
json_t *timeline_json(const struct selection *selection, const struct view *view);
json_t *sizes_json(const struct selection *selection);
json_t *threads_json(const struct selection *selection);
