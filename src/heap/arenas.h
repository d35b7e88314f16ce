/* arenas.h - ranges that an allocator returns only whole, as Python does its arenas. One block in such a
 * range pins all its empty pages. Part of the survey in pages.c. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct heap;
struct heap_process;

/* The arena that the survey is passing through. A zeroed one is none. */
struct arena_tally {
	uint64_t end;
	uint64_t empty_bytes; /* in pages that it has not met */
	VEC(uint32_t) sites;  /* of the parts of blocks in it */
};

/* Replaces the arenas that it overlaps. One that is gone needs no removal, since it holds no block. */
void heap_add_arena(struct heap_process *process, uint64_t start, uint64_t size);

/* For each page that holds blocks, in order of address. */
void arena_tally_page(struct arena_tally *tally, struct heap *heap, const struct heap_process *process,
                      uint64_t address, const uint32_t *sites, uint32_t count);

/* Shares out the last arena, and frees the tally. */
void arena_tally_finish(struct arena_tally *tally, struct heap *heap);
