/* demangle.h - C++ and Rust symbols in their source form. */
#pragma once

/* The caller frees the result. NULL if the symbol is not mangled. */
char *demangle(const char *symbol);
