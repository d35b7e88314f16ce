#include "profile/profile.h"

#include "base/memory.h"

struct profile *profile_new(void)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));

	profile->host = "";
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	arena_free(&profile->arena);
	free(profile);
}
