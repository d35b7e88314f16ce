/* A preloaded malloc that logs, for each block, the stack that libunwind sees. Loaded after ddmem's library,
 * it is called on the very stack that ddmem then walks. For one thread at a time.
 * It walks only one stack in STRIDE, and logs the others as "unwalked".
 * BY_LIBGCC asks libgcc instead, since libunwind 1.6 stops at a signed return address. */
#define _GNU_SOURCE
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <fcntl.h>
#include <libunwind.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

#ifndef STRIDE
#define STRIDE 1
#endif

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
		return used + (size_t)sprintf(line + used, " ?+%lx", (unsigned long)address);

	const char *name = basename(*object.dlfo_link_map->l_name ? object.dlfo_link_map->l_name : program);
	if (strcmp(name, "libddmem.so") == 0 || strstr(name, "oracle.so") == name)
		return used;
	return used + (size_t)sprintf(line + used, " %s+%lx", name,
	                              (unsigned long)(address - object.dlfo_link_map->l_addr));
}

#if defined(BY_LIBGCC)
static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *used)
{
	int is_interrupted;
	unw_word_t address = _Unwind_GetIPInfo(context, &is_interrupted);

	if (!address || *(size_t *)used >= sizeof(line) - PATH_MAX)
		return _URC_END_OF_STACK;
	*(size_t *)used = put_frame(*(size_t *)used, address - !is_interrupted);
	return _URC_NO_REASON;
}

static size_t put_stack(size_t used)
{
	_Unwind_Backtrace(visit, &used);
	return used;
}
#else
static unw_word_t address_of(unw_cursor_t *cursor)
{
	unw_word_t address;

	unw_get_reg(cursor, UNW_REG_IP, &address);
#if defined(__arm__)
	address &= ~1u; /* the Thumb bit */
#endif
	return address;
}

/* step() says whether a signal interrupted the frame that it reaches, which is then not in a call. */
#if defined(__arm__)
/* Here libunwind gets lost in a signal frame, so it starts again from the registers that the kernel saved. */
static bool step(unw_cursor_t *cursor, bool *is_interrupted)
{
	static unw_context_t saved;
	struct sigaction action;
	unw_word_t sp;

	sigaction(SIGUSR1, NULL, &action);
	*is_interrupted = address_of(cursor) == ((uintptr_t)action.sa_restorer & ~1u);
	if (!*is_interrupted)
		return unw_step(cursor) > 0;
	unw_get_reg(cursor, UNW_REG_SP, &sp);
	memcpy(saved.regs, &((ucontext_t *)sp)->uc_mcontext.arm_r0, sizeof(saved.regs));
	return unw_init_local(cursor, &saved) == 0;
}
#else
/* On x86-64 libunwind calls that the signal frame, and elsewhere the one to which the handler returns. */
static bool step(unw_cursor_t *cursor, bool *is_interrupted)
{
	*is_interrupted = unw_is_signal_frame(cursor) > 0;
	if (unw_step(cursor) <= 0)
		return false;
#if defined(__x86_64__)
	*is_interrupted = unw_is_signal_frame(cursor) > 0;
#endif
	return true;
}
#endif

static size_t put_stack(size_t used)
{
	static unw_context_t context;
	static unw_cursor_t cursor;

	unw_getcontext(&context);
	unw_init_local(&cursor, &context);
	for (bool is_interrupted; step(&cursor, &is_interrupted) && used < sizeof(line) - PATH_MAX;)
		used = put_frame(used, address_of(&cursor) - !is_interrupted);
	return used;
}
#endif

static void *logged(void *block)
{
	static unsigned long blocks;

	if (!block || is_logging)
		return block;
	is_logging = true;
	if (log_fd < 0 && readlink("/proc/self/exe", program, sizeof(program) - 1) > 0)
		log_fd = open("oracle.log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	size_t used = blocks++ % STRIDE ? (size_t)sprintf(line, "1 unwalked") : put_stack(sprintf(line, "1"));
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
