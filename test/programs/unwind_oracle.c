/* A preloaded malloc that logs, for each block, the stack that libunwind sees. Loaded after ddmem's library,
 * it is called on the very stack that ddmem then walks. For one thread at a time. */
#define _GNU_SOURCE
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <fcntl.h>
#include <libunwind.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static int log_fd = -1;
static bool is_logging;
static char program[PATH_MAX], line[1 << 17];

static size_t put_frame(size_t used, unw_word_t address)
{
	struct dl_find_object object;

	if (_dl_find_object((void *)address, &object) != 0)
		return used + (size_t)sprintf(line + used, " ?+%lx", address);

	const char *name = basename(*object.dlfo_link_map->l_name ? object.dlfo_link_map->l_name : program);
	if (strcmp(name, "libddmem.so") == 0 || strcmp(name, "oracle.so") == 0)
		return used;
	return used + (size_t)sprintf(line + used, " %s+%lx", name, address - object.dlfo_link_map->l_addr);
}

static void *logged(void *block)
{
	static unw_context_t context;
	static unw_cursor_t cursor;

	if (!block || is_logging)
		return block;
	is_logging = true;
	if (log_fd < 0 && readlink("/proc/self/exe", program, sizeof(program) - 1) > 0)
		log_fd = open("oracle.log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	size_t used = (size_t)sprintf(line, "1");
	unw_getcontext(&context);
	unw_init_local(&cursor, &context);
	while (unw_step(&cursor) > 0 && used < sizeof(line) - PATH_MAX) {
		unw_word_t address;

		/* libunwind says this of the frame that the signal interrupted, which is not in a call. */
		bool is_interrupted = unw_is_signal_frame(&cursor) > 0;
		unw_get_reg(&cursor, UNW_REG_IP, &address);
		used = put_frame(used, address - !is_interrupted);
	}
	line[used++] = '\n';
	if (write(log_fd, line, used) < 0)
		abort();
	is_logging = false;
	return block;
}

void *malloc(size_t size)
{
	return logged(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
	return logged(__libc_calloc(count, size));
}

void *realloc(void *old, size_t size)
{
	return logged(__libc_realloc(old, size));
}
