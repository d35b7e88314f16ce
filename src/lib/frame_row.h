/* frame_row.h - finds a frame's cfi_row in whatever form this architecture keeps it.
 *
 * No lock, no allocation, no errno. */
#pragma once

#include <dlfcn.h>

#include "lib/cfi.h"

/* Fills workspace->row, with the caller's address in the column CFI_IP. `object` is NULL outside every
 * module. False: nothing describes the address. */
bool frame_row_find(struct cfi_workspace *workspace, const struct dl_find_object *object, uintptr_t address);
