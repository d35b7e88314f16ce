/* leaks.h - the process's part in --leaks: it stands still at exit while the daemon reads its memory. */
#pragma once

#include "lib/writer.h"

/* How many frames of libc lie between the program's call and our hook. */
enum exit_path {
	THROUGH_OUR_HOOK = 0,
	THROUGH_EXIT_HANDLERS = 2, /* exit() and __run_exit_handlers() */
};

#if defined(__x86_64__)
/* Returns when the daemon has finished, or is no longer worth waiting for. Keeps errno. */
SLOW_PATH void leaks_await_scan(struct writer *writer, enum exit_path path);
#else
static inline void leaks_await_scan(struct writer *writer, enum exit_path path)
{
	struct leak_request request = { .attempt = LEAK_NOT_PORTED };

	(void)path;
	writer_send(writer, WIRE_LEAK_SCAN, &request, sizeof(request));
}
#endif
