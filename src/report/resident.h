/* resident.h - the account of resident memory, as text and as JSON. */
#pragma once

#include <jansson.h>

#include "report/report.h"
#include "report/screen.h"

struct resident_part_info {
	const char *name, *title;
};
extern const struct resident_part_info resident_parts[RESIDENT_PART_COUNT];

/* Of one process or of the tree. Either may be NULL. */
struct resident_pair {
	const struct profile_resident *at[RESIDENT_MOMENT_COUNT];
};

/* By process, and then one more for the tree. To be freed. */
struct resident_pair *resident_pairs(const struct profile *profile);

/* A line for the first screen if the live heap is under half of what is resident, or much is inherited.
 * Returns the lines printed. */
size_t print_resident_hint(struct screen *screen, const struct selection *selection);

/* The parts of the tree, or of the largest selected process, and then a row for each process. */
void print_resident_account(struct screen *screen, const struct selection *selection,
                            const struct view *view);

/* JSON's null if nothing was measured. */
json_t *resident_json(struct resident_pair pair);
