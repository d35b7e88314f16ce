#include "symbols/names.h"

#include <ctype.h>
#include <xxhash.h>

#include "symbols/demangle.h"

enum {
	FUNCTION_SEED = 1,
	PATH_SEED = 2
};

static const char *recall(const struct names *names, uint64_t hash)
{
	uint32_t position = index_map_get(&names->by_hash, hash);

	return position ? names->results.items[position - 1] : NULL;
}

static const char *remember(struct names *names, uint64_t hash, const char *result)
{
	const char *copy = arena_strdup(&names->arena, result);

	VEC_PUSH(&names->results, copy);
	index_map_put(&names->by_hash, hash, (uint32_t)names->results.count);
	return copy;
}

static const char *after_prefix(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* Only known suffixes count: Rust and Go have dots inside their names. */
static bool is_clone_suffix(const char *dot)
{
	static const char *const numbered[] = { ".isra.", ".part.",   ".constprop.",   ".lto_priv.",
		                                ".llvm.", ".__uniq.", ".specialized.", ".__part." };
	static const char *const bare[] = { ".cold", ".localalias" };

	for (size_t i = 0; i < COUNT_OF(numbered); i++) {
		const char *rest = after_prefix(dot, numbered[i]);
		if (rest && isxdigit((unsigned char)*rest))
			return true;
	}
	for (size_t i = 0; i < COUNT_OF(bare); i++) {
		const char *rest = after_prefix(dot, bare[i]);
		if (rest && (!*rest || (*rest == '.' && isdigit((unsigned char)rest[1]))))
			return true;
	}
	return false;
}

static void drop_suffixes(char *symbol)
{
	symbol[strcspn(symbol, "@")] = '\0';
	for (char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.'))
		if (dot != symbol && is_clone_suffix(dot)) {
			*dot = '\0';
			return;
		}
}

const char *names_function(struct names *names, const char *symbol)
{
	uint64_t hash = XXH3_64bits_withSeed(symbol, strlen(symbol), FUNCTION_SEED);
	const char *known = recall(names, hash);

	if (known)
		return known;

	/* glibc calls its own functions through hidden aliases with this prefix. */
	const char *unhidden = after_prefix(symbol, "__GI_");
	AUTO_FREE char *bare = xstrdup(unhidden ? unhidden : symbol);

	drop_suffixes(bare);
	AUTO_FREE char *demangled = demangle(bare);
	return remember(names, hash, demangled ? demangled : bare);
}

/* Works in place, and never lengthens the path. */
static void tidy_path(char *path)
{
	char *root = path + (*path == '/'), *out = root;
	size_t removable = 0;

	for (const char *step = root; *step;) {
		size_t length = strcspn(step, "/");
		const char *next = step + length + (step[length] == '/');
		bool up = length == 2 && step[0] == '.' && step[1] == '.';

		if (up && removable) {
			char *slash = memrchr(root, '/', (size_t)(out - root));
			out = slash ? slash : root;
			removable--;
		} else if (length > 1 || (length == 1 && *step != '.')) {
			if (out != root)
				*out++ = '/';
			memmove(out, step, length);
			out += length;
			removable += !up;
		}
		step = next;
	}
	*out = '\0';
}

const char *names_path(struct names *names, const char *directory, const char *file)
{
	/* libdw has already put a relative directory in front of the files that lie directly in it. */
	const char *rest = directory ? after_prefix(file, directory) : NULL;

	if (!directory || !*directory || *file == '/' || (rest && *rest == '/'))
		directory = NULL;

	uint64_t seed = directory ? XXH3_64bits(directory, strlen(directory)) : PATH_SEED;
	uint64_t hash = XXH3_64bits_withSeed(file, strlen(file), seed);
	const char *known = recall(names, hash);

	if (known)
		return known;

	AUTO_FREE char *path = directory ? xasprintf("%s/%s", directory, file) : xstrdup(file);
	tidy_path(path);
	return remember(names, hash, path);
}

void names_free(struct names *names)
{
	arena_free(&names->arena);
	index_map_free(&names->by_hash);
	VEC_FREE(&names->results);
}

bool name_is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

bool name_is_plainer(const char *symbol, const char *other)
{
	return strspn(symbol, "_") < strspn(other, "_");
}
