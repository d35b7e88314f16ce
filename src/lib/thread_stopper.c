#include "lib/thread_stopper.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/stopper_calls.h"
#include "lib/traced_thread.h"

enum {
	PATIENCE_MS = 5000 /* for one thread, which may be waiting for a disk or in vfork() */
};

enum stopper_phase {
	PHASE_ENDED, /* the kernel writes this when the task ends */
	PHASE_STARTING,
	PHASE_STOPPING,
	PHASE_HOLDING,
};

struct thread_stopper {
	_Alignas(16) char stack[32 << 10];
	_Atomic uint32_t phase; /* futex */
	_Atomic uint32_t count;
	long process, caller, task;
	int tids[LEAK_MOST_THREADS];
	struct leak_stopped_thread threads[LEAK_MOST_THREADS];
};

/* The kernel refuses to trace a thread that has ended but is still listed, as a main thread stays. */
static bool has_ended(long folder, long tid)
{
	char path[] = "0123456789/exe", target;

	return call(SYS_readlinkat, folder, (long)prepend_number(strchr(path, '/'), tid), (long)&target, 1) ==
	       -ENOENT;
}

static bool stop_thread(struct thread_stopper *stopper, long folder, long tid)
{
	/* A /proc of another namespace lists numbers that mean other processes here. */
	if (stopper->count == LEAK_MOST_THREADS || call(SYS_tgkill, stopper->process, tid, 0, 0) != 0 ||
	    call(SYS_ptrace, PTRACE_SEIZE, tid, 0, 0) != 0 ||
	    !traced_thread_stop(&stopper->threads[stopper->count], folder, tid))
		return has_ended(folder, tid);
	stopper->tids[stopper->count++] = (int)tid;
	return true;
}

static bool is_still(const struct thread_stopper *stopper, long tid)
{
	for (uint32_t i = 0, count = stopper->count; i < count; i++)
		if (stopper->tids[i] == tid)
			return true;
	return tid == stopper->caller;
}

static bool stop_listed_threads(struct thread_stopper *stopper, long folder)
{
	_Alignas(struct dirent64) char entries[4096] = "";
	long size;

	call(SYS_lseek, folder, 0, SEEK_SET, 0);
	while ((size = call(SYS_getdents64, folder, (long)entries, sizeof(entries), 0)) > 0) {
		for (long at = 0; at < size;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
			long tid = 0;

			for (const char *digit = entry->d_name; *digit >= '0' && *digit <= '9'; digit++)
				tid = tid * 10 + (*digit - '0');
			if (tid && !is_still(stopper, tid) && !stop_thread(stopper, folder, tid))
				return false;
			at += entry->d_reclen;
		}
	}
	return size == 0;
}

static void wait_during(struct thread_stopper *stopper, enum stopper_phase phase)
{
	while (stopper->phase == phase)
		call(SYS_futex, (long)&stopper->phase, FUTEX_WAIT, phase, 0);
}

static int run_task(void *argument)
{
	struct thread_stopper *stopper = argument;
	char path[] = "0123456789/task";

	call(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0);
	if (call(SYS_getppid, 0, 0, 0, 0) != stopper->process)
		return 0;
	wait_during(stopper, PHASE_STARTING);

	long proc = call(SYS_openat, AT_FDCWD, (long)"/proc", O_PATH, 0);
	long folder = call(SYS_openat, proc, (long)prepend_number(strchr(path, '/'), stopper->process),
	                   O_RDONLY | O_DIRECTORY, 0);
	/* A thread can start another just before it is stopped. */
	for (uint32_t before = UINT32_MAX; before != stopper->count;) {
		before = stopper->count;
		if (!stop_listed_threads(stopper, folder))
			return 0;
	}
	stopper->phase = PHASE_HOLDING;
	call(SYS_futex, (long)&stopper->phase, FUTEX_WAKE, 1, 0);
	wait_during(stopper, PHASE_HOLDING);
	return 0;
}

static bool await_holding(struct thread_stopper *stopper)
{
	uint32_t count = 0, since = sys_now_ms();

	while (stopper->phase == PHASE_STOPPING && sys_now_ms() - since < PATIENCE_MS) {
		sys_futex_wait(&stopper->phase, PHASE_STOPPING, PATIENCE_MS / 10);
		if (count != stopper->count)
			since = sys_now_ms();
		count = stopper->count;
	}
	return stopper->phase == PHASE_HOLDING;
}

struct thread_stopper *threads_stop(void)
{
	struct thread_stopper *stopper = sys_map(sizeof(*stopper), PROT_READ | PROT_WRITE,
	                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);

	if (!stopper)
		return NULL;
	stopper->phase = PHASE_STARTING;
	stopper->process = sys_getpid();
	stopper->caller = syscall(SYS_gettid);
	/* With no exit signal, the task is invisible to SIGCHLD and to wait(). */
	stopper->task =
		clone(run_task, stopper->stack + sizeof(stopper->stack),
	              CLONE_VM | CLONE_UNTRACED | CLONE_CHILD_CLEARTID, stopper, NULL, NULL, &stopper->phase);
	if (stopper->task < 0) {
		sys_unmap(stopper, sizeof(*stopper));
		return NULL;
	}
	/* Under Yama a child may trace its parent only with leave. */
	syscall(SYS_prctl, PR_SET_PTRACER, stopper->task, 0L, 0L, 0L);
	atomic_compare_exchange_strong(&stopper->phase, &(uint32_t){ PHASE_STARTING }, PHASE_STOPPING);
	sys_futex_wake(&stopper->phase);
	if (await_holding(stopper))
		return stopper;
	threads_resume(stopper);
	return NULL;
}

const struct leak_stopped_thread *threads_stopped(const struct thread_stopper *stopper, uint32_t *count)
{
	*count = stopper->count;
	return stopper->threads;
}

void threads_resume(struct thread_stopper *stopper)
{
	/* A kill only if it is stuck: that could fall between a thread's stop and the repair of its call. */
	if (atomic_compare_exchange_strong(&stopper->phase, &(uint32_t){ PHASE_HOLDING }, PHASE_ENDED))
		sys_futex_wake(&stopper->phase);
	else if (stopper->phase != PHASE_ENDED)
		syscall(SYS_kill, stopper->task, SIGKILL);
	syscall(SYS_wait4, stopper->task, NULL, __WALL, NULL);
	sys_unmap(stopper, sizeof(*stopper));
}
