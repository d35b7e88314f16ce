/* sketch.h - builds small profiles by hand. Strings are borrowed. Nothing is merged: each stack
 * gets its own nodes and locations, as different processes would give it. */
#pragma once

#include "profile/profile.h"

struct sketch_frame {
	const char *function; /* NULL: only the address is known */
	const char *file;
	uint32_t line;
	const char *module; /* NULL: "/bin/app" */
	uint64_t address;
	enum location_kind kind;
	bool inlined; /* into the frame before it */
};

struct profile *sketch_new(void);

/* A profiled process that exited with 0. */
uint32_t sketch_process(struct profile *profile, uint32_t pid, const char *name);

/* Frames go outermost first. Returns the innermost node. */
uint32_t sketch_stack(struct profile *profile, const struct sketch_frame *frames, size_t count);
#define STACK(profile, ...)                                                                                  \
	sketch_stack(profile, (struct sketch_frame[]){ __VA_ARGS__ },                                        \
	             sizeof((struct sketch_frame[]){ __VA_ARGS__ }) / sizeof(struct sketch_frame))
#define CALL(name, source, number)                                                                           \
	{                                                                                                    \
		.function = (name), .file = (source), .line = (number)                                       \
	}

/* Also counts its allocations as made and recorded. */
uint32_t sketch_site(struct profile *profile, struct profile_site site);
void sketch_hold(struct profile *profile, struct profile_peak *peak, struct profile_holding holding);

/* A site that held all it allocated at every peak of its kind, for its process and for the tree. */
uint32_t sketch_held_site(struct profile *profile, struct profile_site site, uint64_t touched_bytes);

/* Every field has a value, each list has `size` items or so, and the same seed gives the same profile. */
struct profile *sketch_random(uint64_t seed, size_t size);
uint64_t next_random(uint64_t *state);

/* The bytes of its file, to be freed. */
char *sketch_encode(const struct profile *profile, size_t *size);
