/* resident_watch.h - decides when to take an account of resident memory, and keeps those worth keeping.
 *
 * Threading: the worker only. */
#pragma once

#include "profile/profile.h"

struct image;
struct recording;

/* Of one image, or of the tree. */
struct resident_history {
	struct profile_resident at[RESIDENT_MOMENT_COUNT];
	uint64_t size, live; /* by statm and by the heap, at the latest */
};

/* A zeroed one is ready. */
struct resident_watch {
	uint64_t looked_at, swept_at;
	uint64_t paid_until;
	uint64_t largest_process;
	struct resident_history tree;
};

/* After each round. Takes 2% of the time at most. */
void resident_watch_tick(struct recording *recording);

/* For an image that waits to exit or exec. */
void resident_watch_ending(struct recording *recording, struct image *image);

/* Measures every running process now. */
void resident_watch_sweep(struct recording *recording);

/* Appends the accounts to profile->residents, which must have room. history may be NULL. */
void resident_history_copy(struct profile *profile, const struct resident_history *history, uint32_t process);
