/* text_table.h - gives each distinct string a number, counting from 0.
 *
 * Borrows the strings. A zeroed table is empty. Not thread-safe. */
#pragma once

#include "base/index_map.h"
#include "base/vec.h"

struct text_table {
	VEC(const char *) texts; /* by number */
	struct index_map by_hash;
};

uint32_t text_table_intern(struct text_table *table, const char *text);
void text_table_free(struct text_table *table);
