/* resident.h - the accounts of resident memory that a profile holds. */
#pragma once

#include "profile/profile.h"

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
