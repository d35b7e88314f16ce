/* range_index.h - finds the innermost of many address ranges, by binary search.
 *
 * Add all ranges, seal once, then find. A zeroed index is empty. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct address_range {
	uint64_t start, end;
	uint32_t value;
};

struct range_index {
	VEC(struct address_range) ranges; /* once sealed: in order, and disjoint */
};

/* The range excludes `end`. The value must not be 0. */
void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value);

/* Where ranges overlap, the later start wins, then the earlier end, then the greater value. */
void range_index_seal(struct range_index *index);

/* Returns 0 if no range holds the address. */
uint32_t range_index_find(const struct range_index *index, uint64_t address);

void range_index_free(struct range_index *index);
