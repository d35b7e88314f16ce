/* names.h - turns linker symbols and DWARF paths into what a reader expects. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/index_map.h"
#include "base/vec.h"

/* Holds each distinct result once, until it is freed. A zeroed one is empty. */
struct names {
	struct arena arena;
	struct index_map by_hash; /* of the input, to a position in `results` plus 1 */
	VEC(const char *) results;
};

/* Demangled, and without a symbol version or the suffix of a compiler's clone. */
const char *names_function(struct names *names, const char *symbol);

/* `file` as seen from `directory`, which may be NULL, without "." and inner ".." steps. */
const char *names_path(struct names *names, const char *directory, const char *file);

void names_free(struct names *names);

bool name_is_mangled(const char *symbol);

/* Of two aliases, whether `symbol` looks more like the public one than `other`. */
bool name_is_plainer(const char *symbol, const char *other);
