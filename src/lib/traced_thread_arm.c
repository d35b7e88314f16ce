/* On aarch64 and armhf the kernel has settled a call's fate before the thread stops, and hides from a
 * tracer that there was one. So we look in /proc first, and put a failed call back ourselves. */
#include <elf.h>
#include <fcntl.h>
#include <string.h>

#include "lib/stopper_calls.h"
#include "lib/traced_thread.h"

enum {
	LOOKS = 20, /* at a running thread, which may be about to sleep */
	LOOK_PAUSE_NS = 50000,
	OUR_STOP = PTRACE_EVENT_STOP << 8 | SIGTRAP,
};

/* The places in NT_PRSTATUS. */
// clang-format off
#if defined(__aarch64__)
enum { CALL_NUMBER = 8, GENERAL_REGISTERS = 31, SP = 31, PC = 32, REGISTERS = 34 };
#else
enum { CALL_NUMBER = 7, GENERAL_REGISTERS = 15, SP = 13, PC = 15, STATUS, FIRST_ARGUMENT, REGISTERS };
#endif
// clang-format on

/* /proc/PID/task/TID/syscall, for a thread that sleeps in a call. */
struct sleeping_call {
	uintptr_t arguments[6], sp, pc;
	unsigned long sleeps; /* the thread's so far, on aarch64 */
};

enum sight {
	SEEN_RUNNING,
	SEEN_IN_CALL,
	SEEN_ELSEWHERE
};

/* Reads " 0x1f", and returns what follows it. NULL if something else is there. */
static const char *read_field(const char *at, uintptr_t *value)
{
	if (!at || at[0] != ' ' || at[1] != '0' || at[2] != 'x')
		return NULL;
	for (*value = 0, at += 3; *at > ' '; at++)
		*value = *value << 4 | (uintptr_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10);
	return at;
}

/* `path` is room for a number, then "/NAME". The text must come zeroed. */
static void read_thread_file(char *text, size_t size, long folder, long tid, char *path)
{
	long file = call(SYS_openat, folder, (long)prepend_number(strchr(path, '/'), tid), O_RDONLY, 0);

	call(SYS_pread64, file, (long)text, (long)size - 1, 0);
	call(SYS_close, file, 0, 0, 0);
}

static enum sight look_at(struct sleeping_call *seen, long folder, long tid)
{
	char path[] = "0123456789/syscall", line[256] = "";

	read_thread_file(line, sizeof(line), folder, tid, path);

	const char *at = strchr(line, ' ');
	for (size_t i = 0; i < COUNT_OF(seen->arguments); i++)
		at = read_field(at, &seen->arguments[i]);
	if (read_field(read_field(at, &seen->sp), &seen->pc))
		return SEEN_IN_CALL;
	return line[0] == 'r' ? SEEN_RUNNING : SEEN_ELSEWHERE;
}

#if defined(__aarch64__)
enum {
	FPSIMD_WORDS = 66
};

static uintptr_t call_length(const uintptr_t *registers)
{
	(void)registers;
	return 4;
}

/* 0 if the kernel does not say. */
static unsigned long count_sleeps(long folder, long tid)
{
	static const char label[] = "\nvoluntary_ctxt_switches:\t";
	char path[] = "0123456789/status", text[8192] = "";
	unsigned long count = 0;

	read_thread_file(text, sizeof(text), folder, tid, path);

	const char *at = strstr(text, label);
	for (at = at ? at + strlen(label) : ""; *at >= '0' && *at <= '9'; at++)
		count = count * 10 + (unsigned long)(*at - '0');
	return count;
}

static enum sight look_closely(struct sleeping_call *seen, long folder, long tid)
{
	enum sight sight = look_at(seen, folder, tid);

	if (sight != SEEN_IN_CALL)
		return sight;
	seen->sleeps = count_sleeps(folder, tid);
	return look_at(seen, folder, tid);
}

/* The result has replaced it in x0, and a tracer cannot get at the kernel's copy. What we saw holds if the
 * call is still the same: its other arguments are, and the stop is the thread's only sleep since. */
static bool find_first_argument(uintptr_t *argument, const uintptr_t *registers,
                                const struct sleeping_call *seen, long folder, long tid)
{
	*argument = seen->arguments[0];
	return memcmp(registers + 1, seen->arguments + 1, sizeof(seen->arguments) - sizeof(*argument)) == 0 &&
	       seen->sleeps && count_sleeps(folder, tid) == seen->sleeps + 1;
}

static bool get_thread_pointer(uintptr_t *pointer, long tid)
{
	return get_registers(tid, NT_ARM_TLS, pointer, sizeof(*pointer));
}

static void save_vectors(struct leak_stopped_thread *stopped, long tid, bool is_in_call)
{
	wire_u64 *words = stopped->vectors;

	get_registers(tid, NT_PRFPREG, words, FPSIMD_WORDS * sizeof(*words));
	if (!is_in_call)
		get_registers(tid, NT_ARM_SVE, words + FPSIMD_WORDS,
		              sizeof(stopped->vectors) - FPSIMD_WORDS * sizeof(*words));
	/* A call preserves the lower halves of v8 to v15. */
	for (size_t i = 0; is_in_call && i < FPSIMD_WORDS; i++)
		if (i % 2 || i / 2 < 8 || i / 2 > 15)
			words[i] = 0;
}
#else
enum {
	THUMB_STATE = 0x20,
	VFP_WORDS = 32
};

static uintptr_t call_length(const uintptr_t *registers)
{
	return registers[STATUS] & THUMB_STATE ? 2 : 4;
}

static enum sight look_closely(struct sleeping_call *seen, long folder, long tid)
{
	return look_at(seen, folder, tid);
}

static bool find_first_argument(uintptr_t *argument, const uintptr_t *registers,
                                const struct sleeping_call *seen, long folder, long tid)
{
	(void)seen, (void)folder, (void)tid;
	*argument = registers[FIRST_ARGUMENT];
	return *argument != UINTPTR_MAX; /* an interrupt, not a call, brought it into the kernel */
}

static bool get_thread_pointer(uintptr_t *pointer, long tid)
{
	return call(SYS_ptrace, PTRACE_GET_THREAD_AREA, tid, 0, (long)pointer) == 0;
}

static void save_vectors(struct leak_stopped_thread *stopped, long tid, bool is_in_call)
{
	get_registers(tid, NT_ARM_VFP, stopped->vectors, VFP_WORDS * sizeof(*stopped->vectors));
	/* A call preserves d8 to d15. */
	for (size_t i = 0; is_in_call && i < VFP_WORDS; i++)
		if (i < 8 || i > 15)
			stopped->vectors[i] = 0;
}
#endif

static bool falls_asleep(struct sleeping_call *seen, long folder, long tid)
{
	const long pause[] = { 0, LOOK_PAUSE_NS };

	for (int looks = 0; looks < LOOKS; looks++) {
		enum sight sight = look_closely(seen, folder, tid);

		if (sight != SEEN_RUNNING)
			return sight == SEEN_IN_CALL;
		call(SYS_nanosleep, (long)pause, 0, 0, 0);
	}
	return false;
}

/* Leaves the thread as it was just before it made the call. */
static void restart_call(uintptr_t *registers, const struct sleeping_call *seen, long folder, long tid)
{
	uintptr_t argument;
	uint64_t blocked = 0;

	if (!find_first_argument(&argument, registers, seen, folder, tid))
		return;
	registers[0] = argument;
	registers[PC] -= call_length(registers);
	/* This ends epoll_pwait()'s own mask, so that a signal that it lets in waits for the call. */
	if (set_registers(tid, NT_PRSTATUS, registers, REGISTERS * sizeof(*registers)) &&
	    call(SYS_ptrace, PTRACE_GETSIGMASK, tid, sizeof(blocked), (long)&blocked) == 0)
		call(SYS_ptrace, PTRACE_SETSIGMASK, tid, sizeof(blocked), (long)&blocked);
}

bool traced_thread_stop(struct leak_stopped_thread *stopped, long folder, long tid)
{
	uintptr_t registers[REGISTERS] = { 0 }, thread_pointer = 0;
	struct sleeping_call seen = { 0 };
	bool has_slept = falls_asleep(&seen, folder, tid);
	long status = interrupt_thread(tid);

	if (status < 0 || !get_registers(tid, NT_PRSTATUS, registers, sizeof(registers)))
		return false;

	/* A return from a signal handler leaves the same registers as a call that our stop broke. But no
	 * handler can start in a seized thread, so one that has slept in this very frame is in none. */
	has_slept &= registers[SP] == seen.sp;
	if (has_slept && registers[PC] == seen.pc && status == OUR_STOP && (long)registers[0] == -EINTR &&
	    registers[CALL_NUMBER] != SYS_close)
		restart_call(registers, &seen, folder, tid);
	save_vectors(stopped, tid, has_slept && seen.pc - registers[PC] <= call_length(registers));
	if (!get_thread_pointer(&thread_pointer, tid))
		return false;
	stopped->thread.tid = (uint64_t)tid;
	stopped->thread.stack_pointer = registers[SP];
	stopped->thread.thread_pointer = thread_pointer;
	for (size_t i = 0; i < GENERAL_REGISTERS; i++)
		stopped->thread.registers[i] = registers[i];
	return true;
}
