/* touched.h - measures how much of a large block or mapping was touched, just before it goes.
 *
 * The daemon measures too, on its timer, but memory can be filled and released between two ticks.
 * Nothing here changes errno. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct writer;

enum {
	LARGE_BLOCK_SLOTS = 4096
};

/* How free() learns that a block is large. A collision drops the older block, which leaves it to the
 * daemon's timer. */
struct large_blocks {
	_Atomic uintptr_t addresses[LARGE_BLOCK_SLOTS];
	_Atomic size_t sizes[LARGE_BLOCK_SLOTS];
	_Atomic int64_t unreleased; /* bytes of large blocks and mappings; errs on the high side */
};

extern struct large_blocks large_blocks;

/* Large blocks within 256 MiB of each other never collide, and small neighbours share a slot. */
static inline size_t large_block_slot(uintptr_t address)
{
	return (address >> 16 ^ address >> 28) % LARGE_BLOCK_SLOTS;
}

static inline bool is_large_block(uintptr_t address)
{
	return atomic_load_explicit(&large_blocks.addresses[large_block_slot(address)],
	                            memory_order_relaxed) == address;
}

void touched_watch_block(uint64_t address, size_t size);
void touched_watch_mapping(size_t size);

/* Sends WIRE_TOUCHED if the block is large, and stops watching it. */
void touched_measure_block(struct writer *writer, uint64_t block);
void touched_measure_mapping(struct writer *writer, uintptr_t address, size_t size);

/* Before an exit or an exec: has the daemon measure whatever is left. */
void touched_measure_rest(struct writer *writer);
