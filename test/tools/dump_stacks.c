/* Prints each heap site of a profile as "COUNT module+offset ...", innermost frame first. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "profile/profile.h"

static void print_site(const struct profile *profile, const struct profile_site *site)
{
	printf("%" PRIu64, site->allocs);
	for (uint32_t node = site->node; node; node = profile->nodes[node].parent) {
		const struct profile_location *location = &profile->locations[profile->nodes[node].location];
		const char *path =
			location->module == PROFILE_NONE ? "?" : profile->modules[location->module].path;

		printf(" %s+%" PRIx64, basename(path), location->address);
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	struct profile *profile;
	struct failure failure = { "usage: dump_stacks PROFILE" };

	if (argc != 2 || profile_load(&profile, argv[1], &failure) != 0) {
		complain("%s", failure.text);
		return 2;
	}
	for (size_t i = 0; i < profile->site_count; i++)
		if (profile->sites[i].kind == KIND_HEAP && profile->sites[i].allocs)
			print_site(profile, &profile->sites[i]);
	profile_free(profile);
	return 0;
}
