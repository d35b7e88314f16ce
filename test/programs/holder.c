/* Holds memory in the way that its arguments say.
 *
 *   holder sparse               maps 1 GB and touches 1 MB of it
 *   holder fill [-]             fills 100 MB; with "-", says so and holds it until stdin ends
 *   holder killed overlap|turns two children fill 100 MB each and are killed
 *   holder raw-fork             a child of a raw clone allocates, and frees its parent's block
 *   holder signals              a timer's handler allocates while the program is in our hooks
 *   holder remap                grows, protects and moves a mapping
 */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

enum {
	MB = 1000000,
	UNIT = 65536
};

FRAME char *map_anonymous(size_t size, int protection)
{
	char *start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED)
		exit(1);
	return start;
}

FRAME void map_sparse(void)
{
	char *start = map_anonymous(1000L * MB, PROT_READ | PROT_WRITE);

	madvise(start, 1000L * MB, MADV_NOHUGEPAGE);
	KEEP(memset(start, 1, MB));
}

FRAME void *fill_block(size_t size)
{
	void *block = memset(malloc(size), 1, size);

	KEEP(block);
	return block;
}

static pid_t start_filled_child(void)
{
	int ready[2];
	char byte;

	if (pipe(ready))
		exit(1);

	pid_t child = fork();
	if (child == 0 && fill_block(100L * MB) && write(ready[1], "", 1) == 1)
		pause();
	if (read(ready[0], &byte, 1) != 1)
		exit(1);
	return child;
}

static void kill_child(pid_t child)
{
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static void kill_two(int overlap)
{
	pid_t first = start_filled_child();

	if (!overlap)
		kill_child(first);
	kill_child(start_filled_child());
	if (overlap)
		kill_child(first);
}

static void fork_raw(void)
{
	void *block = fill_block(1000);

	if (syscall(SYS_clone, (long)SIGCHLD, 0L, 0L, 0L, 0L) == 0) {
		free(block);
		fill_block(20);
		_exit(0);
	}
	wait(NULL);
}

static volatile sig_atomic_t ticks;

FRAME void on_tick(int number)
{
	KEEP(number);
	munmap(map_anonymous(4096, PROT_READ | PROT_WRITE), 4096);
	ticks++;
}

static void be_interrupted(void)
{
	long pairs = 0;

	signal(SIGALRM, on_tick);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	for (; ticks < 500; pairs++)
		free(fill_block(8));
	signal(SIGALRM, SIG_IGN);
	printf("%ld %d\n", pairs, ticks);
}

FRAME void commit(char *start, size_t size)
{
	KEEP(mprotect(start, size, PROT_READ | PROT_WRITE));
}

FRAME char *regrow(char *start, size_t old_size, size_t size)
{
	start = mremap(start, old_size, size, MREMAP_MAYMOVE);
	KEEP(start);
	return start;
}

static void remap(void)
{
	char *reserved = map_anonymous(100L * UNIT, PROT_NONE);

	commit(reserved, 10L * UNIT);
	commit(reserved + 5L * UNIT, 10L * UNIT); /* 5 more */
	commit(reserved, UNIT);                   /* nothing new */
	mprotect(reserved, 2L * UNIT, PROT_READ); /* 13 are left */

	char *grown = regrow(map_anonymous(UNIT, PROT_READ | PROT_WRITE), UNIT, 40L * UNIT);
	regrow(grown, 40L * UNIT, (size_t)-UNIT); /* fails */
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (strcmp(mode, "sparse") == 0) {
		map_sparse();
	} else if (strcmp(mode, "fill") == 0) {
		fill_block(100L * MB);
		if (argc > 2 && puts("full") && !fflush(stdout))
			getchar();
	} else if (strcmp(mode, "killed") == 0 && argc > 2) {
		kill_two(strcmp(argv[2], "overlap") == 0);
	} else if (strcmp(mode, "raw-fork") == 0) {
		fork_raw();
	} else if (strcmp(mode, "signals") == 0) {
		be_interrupted();
	} else if (strcmp(mode, "remap") == 0) {
		remap();
	} else {
		return 2;
	}
	return 0;
}
