/* replacement.h - writes a file so that it appears whole or not at all.
 *
 * The bytes go to a temporary file beside the target, which a rename then replaces. A symbolic link
 * is followed, and the old file's permissions are kept. What is not a regular file, such as
 * /dev/null, /dev/stdout or a pipe, is written in place. Nothing is synced. Failures name the path. */
#pragma once

#include "base/message.h"

struct replacement {
	int fd; /* write here */
	const char *path;
	char *target, *temporary; /* NULL when written in place */
};

/* Borrows path. *file must be dropped, after a failure too. */
int replacement_open(struct replacement *file, const char *path, struct failure *failure);
int replacement_commit(struct replacement *file, struct failure *failure);

/* Removes the temporary file unless it was committed. */
void replacement_drop(struct replacement *file);

/* Whether path could be replaced now. Leaves nothing behind, and opens no pipe or device. */
int replacement_check(const char *path, struct failure *failure);
