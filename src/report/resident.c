#include "report/resident.h"

#include "base/memory.h"

const struct resident_part_info resident_parts[RESIDENT_PART_COUNT] = {
	[RESIDENT_HEAP] = { "live-heap", "live heap" },
	[RESIDENT_ALLOCATOR] = { "allocator", "the allocator's free space and overhead" },
	[RESIDENT_MAPPED] = { "mapped", "the program's own mappings" },
	[RESIDENT_STACKS] = { "stacks", "stacks" },
	[RESIDENT_FILES] = { "files", "files, code and static data" },
	[RESIDENT_SHARED] = { "shared", "shared memory" },
	[RESIDENT_DDMEM] = { "ddmem", "ddmem's own" },
	[RESIDENT_UNEXPLAINED] = { "unexplained", "unexplained" },
};

struct resident_pair *resident_pairs(const struct profile *profile)
{
	struct resident_pair *pairs = xcalloc(profile->process_count + 1, sizeof(*pairs));

	for (size_t i = 0; i < profile->resident_count; i++) {
		const struct profile_resident *account = &profile->residents[i];

		pairs[MIN(account->process, profile->process_count)].at[account->moment] = account;
	}
	return pairs;
}
