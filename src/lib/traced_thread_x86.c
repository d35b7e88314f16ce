/* The kernel decides whether to restart a call after the stop, and shows a tracer which call it was. */
#include <asm/ldt.h>
#include <elf.h>
#include <sys/user.h>

#include "lib/stopper_calls.h"
#include "lib/traced_thread.h"

enum {
	RESTART_WITHOUT_HANDLER = 514 /* the kernel's ERESTARTNOHAND */
};

#if defined(__x86_64__)
#define CALL_NUMBER orig_rax
#define CALL_RESULT rax
#define SSE_REGISTERS NT_PRFPREG

static bool describe(struct leak_thread *thread, const struct user_regs_struct *all, long tid)
{
	*thread = (struct leak_thread){
		.tid = (uint64_t)tid,
		.stack_pointer = all->rsp,
		.thread_pointer = all->fs_base,
		.registers = { all->rax, all->rbx, all->rcx, all->rdx, all->rsi, all->rdi, all->rbp, all->r8,
		               all->r9, all->r10, all->r11, all->r12, all->r13, all->r14, all->r15 },
	};
	return true;
}
#else
#define CALL_NUMBER orig_eax
#define CALL_RESULT eax
#define SSE_REGISTERS NT_PRXFPREG

static bool describe(struct leak_thread *thread, const struct user_regs_struct *all, long tid)
{
	const long general[] = { all->eax, all->ebx, all->ecx, all->edx, all->esi, all->edi, all->ebp };
	long segment_number = (all->xgs & 0xffff) >> 3;
	struct user_desc segment = { 0 };

	if (call(SYS_ptrace, PTRACE_GET_THREAD_AREA, tid, segment_number, (long)&segment) != 0)
		return false;
	thread->tid = (uint64_t)tid;
	thread->stack_pointer = (uintptr_t)all->esp;
	thread->thread_pointer = segment.base_addr;
	for (size_t i = 0; i < COUNT_OF(general); i++)
		thread->registers[i] = (uintptr_t)general[i];
	return true;
}
#endif

bool traced_thread_stop(struct leak_stopped_thread *stopped, long folder, long tid)
{
	struct user_regs_struct all = { 0 };

	(void)folder;
	if (interrupt_thread(tid) < 0 || !get_registers(tid, NT_PRSTATUS, &all, sizeof(all)))
		return false;
	if ((long)all.CALL_NUMBER < 0) {
		if (!get_registers(tid, NT_X86_XSTATE, stopped->vectors, sizeof(stopped->vectors)))
			get_registers(tid, SSE_REGISTERS, stopped->vectors, sizeof(stopped->vectors));
	} else if ((long)all.CALL_RESULT == -EINTR && all.CALL_NUMBER != SYS_close) {
		call(SYS_ptrace, PTRACE_POKEUSER, tid, offsetof(struct user, regs.CALL_RESULT),
		     -RESTART_WITHOUT_HANDLER);
	}
	return describe(&stopped->thread, &all, tid);
}
