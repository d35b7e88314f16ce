/* libiberty has its own xmemdup() and xcalloc(), so this file includes nothing from src/base, and avoids
 * cplus_demangle(), which would link them. */
#include "symbols/demangle.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty declares it again, differently */
#include <libiberty/demangle.h>

char *demangle(const char *symbol)
{
	/* Rust's older mangling is also valid C++, so Rust goes first. */
	char *name = rust_demangle(symbol, DMGL_PARAMS | DMGL_ANSI);

	return name ? name : cplus_demangle_v3(symbol, DMGL_PARAMS | DMGL_ANSI);
}
