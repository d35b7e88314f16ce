#include "lib/leaks.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>

#include "lib/modules.h"
#include "lib/thread_stopper.h"

/* The frames of exit() and our own are full of what earlier calls left there, pointers to lost blocks
 * included. So the scan starts from the frame that called exit(), or as near to it as we can get. */
__attribute__((noinline)) static void describe_caller(struct leak_thread *caller, struct cfi_workspace *cfi,
                                                      unsigned libc_frames)
{
	static const uint8_t preserved[] = { 3, CFI_FP, 12, 13, 14, 15 };
	uintptr_t registers[CFI_REGISTERS] = { 0 };
	struct stack_window window = { 0 };
	struct dl_find_object object;

	__asm__ volatile("movq %%rbx, 3*8(%0); movq %%rbp, 6*8(%0); movq %%rsp, 7*8(%0);"
	                 "movq %%r12, 12*8(%0); movq %%r13, 13*8(%0); movq %%r14, 14*8(%0);"
	                 "movq %%r15, 15*8(%0); leaq 1(%%rip), %%rax; movq %%rax, 16*8(%0)"
	                 :
	                 : "c"(registers)
	                 : "rax", "memory");
	for (;;) {
		uintptr_t address = registers[CFI_IP] - 1;

		caller->stack_pointer = registers[CFI_SP];
		for (size_t i = 0; i < COUNT_OF(preserved); i++)
			caller->registers[i] = registers[preserved[i]];
		if (_dl_find_object((void *)address, &object) != 0)
			return;

		bool is_ours = object.dlfo_link_map->l_ld == _DYNAMIC;
		if ((!is_ours && !libc_frames--) || !cfi_find(cfi, object.dlfo_eh_frame, address) ||
		    !cfi_step(&cfi->row, registers, &window))
			return;
	}
}

static enum leak_state ask(struct writer *writer, const struct leak_request *request)
{
	session.pool->leak_scan.state = LEAK_WAITING;
	/* Forces a stamp, which puts the request after all that the stopped threads have published. */
	atomic_store(writer->baton, 0);
	if (writer_send(writer, WIRE_LEAK_SCAN, request, sizeof(*request)))
		writer_sync(writer, WIRE_SYNC_LEAK_SCAN);
	return atomic_exchange(&session.pool->leak_scan.state, LEAK_NOT_WAITING);
}

static void ask_again(struct writer *writer, struct leak_request *request, bool stops_threads)
{
	long reader = session.pool->leak_scan.reader;
	struct thread_stopper *stopper = stops_threads ? threads_stop() : NULL;

	request->attempt = stops_threads && !stopper ? LEAK_THREADS_NOT_STOPPED : LEAK_SECOND_ATTEMPT;
	if (stopper)
		request->stopped = (uintptr_t)threads_stopped(stopper, &request->stopped_count);
	/* Yama keeps one such exception, and the stopper no longer needs its own. */
	if (reader > 0)
		syscall(SYS_prctl, PR_SET_PTRACER, reader, 0L, 0L, 0L);
	ask(writer, request);
	if (reader > 0)
		syscall(SYS_prctl, PR_SET_PTRACER, 0L, 0L, 0L, 0L);
	if (stopper)
		threads_resume(stopper);
}

void leaks_await_scan(struct writer *writer, enum exit_path path)
{
	KEEP_ERRNO();
	static _Atomic uint32_t scanned_client;
	uint64_t all_signals = UINT64_MAX, old_signals;

	if (atomic_exchange(&scanned_client, session.client_id) == session.client_id)
		return;

	struct leak_request request = {
		.caller = { .tid = (uint64_t)syscall(SYS_gettid),
		            .thread_pointer = (uintptr_t)__builtin_thread_pointer() },
		.attempt = __libc_single_threaded ? LEAK_NEVER_HAD_THREADS : LEAK_MAY_HAVE_THREADS,
		.in_library = (uintptr_t)leaks_await_scan,
		.in_libc = (uintptr_t)gnu_get_libc_version(),
		.in_loader = _r_debug.r_ldbase,
		.thread_state = (uintptr_t)&self,
		.thread_state_size = sizeof(self),
	};
	describe_caller(&request.caller, &writer->stack.walk.cfi, path);

	/* A handler could move pointers, or wait for a thread that is stopped. */
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, &old_signals, sizeof(all_signals));
	enum leak_state answer = ask(writer, &request);
	if (answer == LEAK_ASK_AGAIN || answer == LEAK_ASK_AGAIN_STOPPED)
		ask_again(writer, &request, answer == LEAK_ASK_AGAIN_STOPPED);
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &old_signals, NULL, sizeof(old_signals));
}
