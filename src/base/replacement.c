#include "base/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"

enum {
	MAX_LINKS = 40,
	MAX_NAME_TRIES = 1000
};

static int cannot_write(const char *path, int error, struct failure *failure)
{
	return fail(failure, "cannot write %s: %s", path, strerror(error));
}

/* With the closing slash. */
static int folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (int)(slash - path) + 1 : 0;
}

static bool is_in_proc(const char *link)
{
	struct stat status, proc;

	return lstat(link, &status) == 0 && lstat("/proc/self", &proc) == 0 && status.st_dev == proc.st_dev;
}

/* Unlike realpath(), also follows a link to a file that does not exist yet. NULL for a path such as
 * /dev/stdout, which means an open file: replacing that would lose what it already holds. */
static char *follow_links(const char *path)
{
	char *current = xstrdup(path), link[PATH_MAX];

	for (int i = 0; i < MAX_LINKS; i++) {
		ssize_t length = readlink(current, link, sizeof(link));
		if (length <= 0)
			break;
		if (is_in_proc(current)) {
			free(current);
			return NULL;
		}
		char *next = xasprintf("%.*s%.*s", link[0] == '/' ? 0 : folder_length(current), current,
		                       (int)length, link);
		free(current);
		current = next;
	}
	return current;
}

static int create_temporary(struct replacement *file, mode_t mode, struct failure *failure)
{
	int error = EEXIST;

	for (int i = 0; i < MAX_NAME_TRIES && error == EEXIST; i++) {
		AUTO_FREE char *name = xasprintf("%.*s.ddmem-%d-%d.tmp", folder_length(file->target),
		                                 file->target, (int)getpid(), i);
		file->fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
		if (file->fd >= 0) {
			file->temporary = TAKE(name);
			return 0;
		}
		error = errno;
	}
	return cannot_write(file->path, error, failure);
}

int replacement_open(struct replacement *file, const char *path, struct failure *failure)
{
	struct stat old;

	*file = (struct replacement){ .fd = -1, .path = path };
	if (!*path)
		return fail(failure, "the name of the output file is empty");

	bool exists = stat(path, &old) == 0;
	if (!exists && errno != ENOENT)
		return cannot_write(path, errno, failure);
	if (!exists || S_ISREG(old.st_mode))
		file->target = follow_links(path);
	if (!file->target) {
		file->fd = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
		return file->fd < 0 ? cannot_write(path, errno, failure) : 0;
	}
	if (exists && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS))
		return cannot_write(path, errno, failure);
	if (create_temporary(file, exists ? old.st_mode & 0777 : 0666, failure))
		return -1;
	if (exists) /* undoes the umask, where the file system has modes at all */
		(void)fchmod(file->fd, old.st_mode & 0777);
	return 0;
}

int replacement_commit(struct replacement *file, struct failure *failure)
{
	if (close(take_fd(&file->fd)) || (file->temporary && rename(file->temporary, file->target)))
		return cannot_write(file->path, errno, failure);
	free(TAKE(file->temporary));
	return 0;
}

void replacement_drop(struct replacement *file)
{
	close_fd(&file->fd);
	if (file->temporary)
		unlink(file->temporary);
	free(TAKE(file->temporary));
	free(TAKE(file->target));
}

int replacement_check(const char *path, struct failure *failure)
{
	struct stat old;

	if (stat(path, &old) == 0 && !S_ISREG(old.st_mode)) {
		if (S_ISDIR(old.st_mode))
			return cannot_write(path, EISDIR, failure);
		return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) ? cannot_write(path, errno, failure) : 0;
	}

	CLEANUP(replacement_drop) struct replacement file;
	return replacement_open(&file, path, failure);
}
