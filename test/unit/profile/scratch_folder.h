/* scratch_folder.h - a fixture that runs each test in an empty folder of its own. */
#pragma once

#include <ftw.h>
#include <stdio.h>

#include "base/memory.h"
#include "suite.h"

static char scratch_folder[] = "/tmp/ddmem-test-XXXXXX";

static inline void enter_scratch_folder(void)
{
	snprintf(scratch_folder, sizeof(scratch_folder), "/tmp/ddmem-test-XXXXXX");
	ck_assert_ptr_nonnull(mkdtemp(scratch_folder));
	ck_assert_int_eq(chdir(scratch_folder), 0);
}

static inline int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static inline void remove_scratch_folder(void)
{
	ck_assert_int_eq(nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}
