/* leaky SCENE [N]: loses some blocks and keeps others. test_leaks.py has the arithmetic.
 *
 * A copy of a lost pointer would hide the leak. So a thread calls forget() before it sleeps or exits, and
 * the program is linked with -z now: lazy binding spills every register onto the stack. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum {
	WORD = sizeof(void *),
	/* Among 32-bit words, a random one would too often point into a megabyte. */
	LARGE = WORD == 8 ? 1 << 20 : 1 << 16,
};

struct node {
	struct node *volatile next;
	char payload[32 - WORD];
};

static void *volatile kept[8];
static __thread void *volatile thread_kept;
static sem_t ready;
static long count = 100;

APART static struct node *make_list(long length)
{
	struct node *head = NULL;

	while (length--) {
		struct node *node = calloc(1, sizeof(*node));
		node->next = head;
		head = node;
	}
	return head;
}

APART static void lose(size_t size)
{
	kept[7] = calloc(1, size);
	kept[7] = NULL;
}

APART static void wipe_stack(void)
{
	volatile uintptr_t below[4096];

	for (size_t i = 0; i < sizeof(below) / WORD; i++)
		below[i] = 0;
}

APART __attribute__((zero_call_used_regs("all"))) static void wipe_registers(void)
{
	__asm__ volatile("");
}

/* Inlined, or its own frame would be left as it was. */
static inline __attribute__((always_inline)) void forget(void)
{
	wipe_registers();
	wipe_stack();
}

APART static void lose_list(void)
{
	make_list(count);
}

APART static void lose_cycle(void)
{
	struct node *head = make_list(3);

	head->next->next->next = head;
}

APART static void lists(void)
{
	kept[0] = make_list(count);
	lose_list();
	mallopt(M_MMAP_THRESHOLD, LARGE / 2);
	lose(LARGE);
	lose(0);
}

APART static void cycles(void)
{
	struct node *ring = kept[0] = make_list(2);

	ring->next->next = ring;
	lose_cycle();
	lose_cycle();
}

/* Blocks that point to and into each other at random. `count` is the seed. */
APART static void tangle(void)
{
	enum {
		BLOCKS = 2000
	};
	static char *volatile blocks[BLOCKS];
	unsigned seed = (unsigned)count;

	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = calloc(1, 16 + (size_t)rand_r(&seed) % 200);
	for (int i = 0; i < BLOCKS * 3 / 2; i++) {
		char *volatile *from = (char *volatile *)blocks[rand_r(&seed) % BLOCKS];
		char *to = blocks[rand_r(&seed) % BLOCKS];

		from[i % 2] = to + (i % 5 ? 0 : 8);
	}
	for (int i = 20; i < BLOCKS; i++)
		blocks[i] = NULL;
}

APART static void interior(void)
{
	kept[0] = (char *)make_list(5) + 9;
	kept[1] = (char *)calloc(1, 32 - WORD) + (32 - 2 * WORD); /* where glibc's next chunk begins */
	kept[2] = (char *)calloc(1, 100) + 100;                   /* just past the end: lost */
	kept[3] = malloc(0);
	lose(63 * _Alignof(max_align_t) - WORD); /* last, so that glibc's `top` points into it */
}

APART static void freed_holder(void)
{
	void *volatile *holder = calloc(100, sizeof(*holder));

	holder[50] = calloc(1, 77);
	free((void *)holder);
}

APART static struct node **new_owner(void)
{
	return calloc(1, 16);
}

APART static void lose_owner(void)
{
	*(struct node *volatile *)new_owner() = make_list(3);
}

APART static void mappings(void)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
	size_t huge = (size_t)1 << (WORD == 8 ? 32 : 28);
	void **wide = mmap(NULL, huge, PROT_READ | PROT_WRITE, flags, -1, 0);
	void **sealed = mmap(NULL, 4096, PROT_READ | PROT_WRITE, flags, -1, 0);
	void **shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	void **gone = mmap(NULL, 4096, PROT_READ | PROT_WRITE, flags, -1, 0);
	void **large = kept[0] = calloc(1, 64 << 20);

	wide[huge / 16] = make_list(4);
	*sealed = make_list(4);
	mprotect(sealed, 4096, PROT_READ);
	*shared = make_list(4);
	large[5 << 20] = make_list(4);
	*gone = calloc(1, 55);
	munmap(gone, 4096);
}

static pthread_key_t key;

APART static void keep_in_thread(void)
{
	thread_kept = calloc(1, 1001);
	pthread_setspecific(key, calloc(1, 1002));
}

static pid_t sleeper_id;

static void *sleeper(void *unused)
{
	void *volatile on_stack = calloc(1, 1003);
	struct epoll_event event;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	keep_in_thread();
	lose(300);
	forget();
	sleeper_id = gettid();
	sem_post(&ready);
	if (epoll_wait(epoll_create1(0), &event, 1, -1) < 0 && write(1, "interrupted\n", 12))
		_exit(9);
	return on_stack ? unused : NULL;
}

static void *short_lived(void *argument)
{
	thread_kept = calloc(1, 40);
	return argument ? NULL : argument;
}

static pthread_t start(void *(*body)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, body, argument))
		abort();
	return thread;
}

APART static void threads(void)
{
	pthread_key_create(&key, NULL);
	keep_in_thread();
	start(sleeper, NULL);
	sem_wait(&ready);
	pthread_join(start(short_lived, calloc(1, 5)), NULL);
}

/* The only pointer to a list goes back and forth between a block, a register and the stack. */
static void *juggler(void *unused)
{
	void *volatile *box = calloc(1, 64);

	box[4] = make_list(10);
	sem_post(&ready);
	for (unsigned turn = 0;; turn++) {
		void *list = box[4];

		box[4] = NULL;
		for (volatile int pause = 0; pause < 20; pause++)
			continue;
		box[4] = list;
		box = realloc((void *)box, turn % 2 ? 64 : 200000);
	}
	return unused;
}

/* Its flush comes after the scan, and shows that the threads run again. */
static ssize_t wait_for_a_thread(void *cookie, const char *text, size_t size)
{
	(void)cookie;
	sem_post(&ready);
	while (!kept[6])
		usleep(1000);
	usleep(20000);
	return write(1, text, size);
}

static void *answerer(void *unused)
{
	sem_wait(&ready);
	kept[6] = &ready;
	return unused;
}

APART static void needs_thread_at_flush(void)
{
	fputs("flushed\n", fopencookie(NULL, "w", (cookie_io_functions_t){ .write = wait_for_a_thread }));
	start(answerer, NULL);
}

APART static void busy(void)
{
	for (int i = 0; i < 4; i++) {
		start(juggler, NULL);
		sem_wait(&ready);
	}
}

static void *last_thread(void *main_thread)
{
	void *volatile on_stack = make_list(2);

	pthread_join((pthread_t)main_thread, NULL);
	start(answerer, NULL);
	lose(123);
	forget();
	exit(!on_stack);
}

static void leave_from_coroutine(void)
{
	lose(321);
	forget();
	exit(0);
}

APART static void coroutine(void)
{
	void *volatile on_stack = make_list(2);
	static ucontext_t context;

	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = calloc(1, 1 << 17), .ss_size = 1 << 17 };
	makecontext(&context, leave_from_coroutine, 0);
	if (on_stack)
		setcontext(&context);
}

/* The kernel shows the stack as three areas, and the only pointer to a list is in the lowest. */
APART static void split_stack(void)
{
	uintptr_t page = (uintptr_t)getpagesize();
	void *volatile room[3 * page / WORD];

	madvise((void *)(((uintptr_t)room + page) & -page), page, MADV_DONTDUMP);
	for (size_t i = 0; i < sizeof(room) / WORD; i++)
		room[i] = i ? NULL : make_list(2);
	lose(13);
	forget();
	exit(!room[0]);
}

/* The opposite of forget(). */
APART static void fill(void *volatile *words, size_t length)
{
	words[0] = calloc(1, 88);
	for (size_t i = 1; i < length; i++)
		words[i] = words[0];
}

APART static void litter_stack(void)
{
	void *volatile below[1024];

	fill(below, sizeof(below) / WORD);
}

static inline __attribute__((always_inline)) void litter(void)
{
	litter_stack();
	wipe_registers();
}

/* The complement of a new block's address, which points nowhere. */
APART static uintptr_t disguised_block(void)
{
	return ~(uintptr_t)calloc(1, 1004);
}

/* SPIN undoes the disguises %0 and %1, moves the second to a vector register, sets *%2, and loops. */
#if defined(__x86_64__)
#define PRESERVED "r12"
#define SPIN "not %0; not %1; movq %1, %%xmm5; xor %1, %1; movb $1, (%2); 1: jmp 1b"
#elif defined(__i386__)
#define PRESERVED "esi"
#define SPIN "not %0; not %1; movd %1, %%xmm5; xor %1, %1; movb $1, (%2); 1: jmp 1b"
#elif defined(__aarch64__)
#define PRESERVED "x27"
#define SPIN "mvn %0, %0; mvn %1, %1; mov v21.d[1], %1; mov %1, 1; strb %w1, [%2]; 1: b 1b"
#define PARK(disguised)                                                                                      \
	__asm__ volatile("mvn x9, %0; fmov d15, x9; mov x9, 0" : : "r"(disguised) : "x9", "d15")
#elif defined(__arm__)
#define PRESERVED "r5"
#define SPIN "mvn %0, %0; mvn %1, %1; vmov s5, %1; mov %1, #1; strb %1, [%2]; 1: b 1b"
#define PARK(disguised)                                                                                      \
	__asm__ volatile("mvn r3, %0; vmov s31, r3; mov r3, #0" : : "r"(disguised) : "r3", "d15")
#endif
#ifndef PARK
/* Only on ARM does a call preserve a vector register. */
#define PARK(disguised) (kept[5] = (void *)~(disguised))
#endif

/* Only registers that a call preserves point to two blocks. */
APART static void hold_in_registers(void (*volatile call)(int))
{
	uintptr_t first = disguised_block(), second = disguised_block();

	lose(66);
	forget();
	PARK(second);

	register uintptr_t held __asm__(PRESERVED) = ~first;
	__asm__ volatile("" : "+r"(held));
	call(0);
	__asm__ volatile("" : : "r"(held));
}

static void sleep_forever(int unused)
{
	(void)unused;
	sem_post(&ready);
	for (;;)
		pause();
}

static void *holder(void *unused)
{
	hold_in_registers(sleep_forever);
	return unused;
}

static void *spinner(void *is_spinning)
{
	uintptr_t first = disguised_block(), second = disguised_block();

	forget();
	__asm__ volatile(SPIN : "+&r"(first), "+&r"(second) : "r"(is_spinning) : "memory");
	return NULL;
}

APART static void thread_registers(void)
{
	static volatile char is_spinning;

	start(holder, NULL);
	sem_wait(&ready);
	start(spinner, (void *)&is_spinning);
	while (!is_spinning)
		usleep(1000);
}

static void note_signal(int number)
{
	(void)number;
}

/* SIGUSR1 gets in only while it waits, and must end the wait. */
static void *awaiter(void *unused)
{
	struct epoll_event event;
	sigset_t none;

	sigemptyset(&none);
	sem_post(&ready);
	if (epoll_pwait(epoll_create1(0), &event, 1, -1, &none) < 0 && errno == EINTR)
		kept[6] = &ready;
	return unused;
}

APART static void needs_signal_at_flush(void)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &one, NULL);
	signal(SIGUSR1, note_signal);
	fputs("flushed\n", fopencookie(NULL, "w", (cookie_io_functions_t){ .write = wait_for_a_thread }));
	start(awaiter, NULL);
	sem_wait(&ready);
}

/* A child holds the sleeper as a debugger would, until it ends. */
APART static void be_traced(void)
{
	int seized[2];
	char byte = 0;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (pipe(seized) != 0)
		abort();
	if (fork() == 0) {
		if (ptrace(PTRACE_SEIZE, sleeper_id, NULL, NULL) == 0 && write(seized[1], &byte, 1) == 1)
			waitpid(sleeper_id, NULL, __WALL);
		_exit(0);
	}
	close(seized[1]);
	if (read(seized[0], &byte, 1) != 1)
		abort();
}

APART static void await_input(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

/* With `outlives`, the child exits after its parent. */
APART static void forks(int outlives)
{
	int parent_alive[2];
	char byte;

	kept[0] = make_list(2);
	lose(500);
	forget();
	if (pipe(parent_alive) == 0 && fork() == 0) {
		close(parent_alive[1]);
		if (outlives && read(parent_alive[0], &byte, 1))
			abort();
		((struct node *)kept[0])->next->next = make_list(1); /* held through an inherited block */
		lose(70);
		forget();
		_exit(0);
	}
	if (!outlives)
		wait(NULL);
}

/* From here on, clone() and prctl() kill the process. */
APART static void enter_sandbox(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		abort();
}

int main(int argc, char **argv)
{
	void *volatile own[16] = { 0 };

	if (argc > 2)
		count = atol(argv[2]);
	sem_init(&ready, 0, 0);
#define SCENE(name, ...)                                                                                     \
	if (strcmp(argv[1], name) == 0) {                                                                    \
		__VA_ARGS__;                                                                                 \
	}
	SCENE("lists", lists())
	SCENE("cycles", cycles())
	SCENE("tangle", tangle())
	SCENE("interior", interior())
	SCENE("freed", freed_holder())
	SCENE("owner", lose_owner())
	SCENE("mappings", mappings())
	SCENE("thread-local", pthread_key_create(&key, NULL), keep_in_thread(), lose(12))
	SCENE("threads", threads())
	SCENE("library", dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL), lose(11))
	SCENE("busy", busy())
	SCENE("flush", threads(), needs_thread_at_flush())
	SCENE("main-ends", start(last_thread, (void *)pthread_self()), pthread_exit(NULL))
	SCENE("coroutine", coroutine())
	SCENE("split-stack", split_stack())
	SCENE("litter-exit", litter(), exit(0))
	SCENE("litter-_exit", litter(), _exit(0))
	SCENE("litter-return", litter(), fill(own, sizeof(own) / WORD); return 0)
	SCENE("registers-exit", hold_in_registers(exit))
	SCENE("registers-_exit", hold_in_registers(_exit))
	SCENE("thread-registers", thread_registers())
	SCENE("traced", threads(), be_traced(), needs_thread_at_flush())
	SCENE("fork", forks(0))
	SCENE("orphan", forks(1))
	SCENE("killed", lose(10), raise(SIGKILL))
	SCENE("sandbox", threads(), enter_sandbox())
	SCENE("closed", lose(10), prctl(PR_SET_DUMPABLE, 0))
	SCENE("held", kept[0] = make_list(count), threads(), needs_thread_at_flush(), await_input())
	SCENE("awaits-signal", kept[0] = make_list(count), needs_signal_at_flush(), await_input())
	forget();
	return 0;
}
