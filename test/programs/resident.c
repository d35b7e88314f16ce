/* resident MODE: holds memory of one kind, in amounts that the test knows. */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ddmem.h"

#define MB ((size_t)1000000)

static char zeroed_data[12 * MB];
static void *volatile sink;

static void touch(void *memory, size_t size)
{
	sink = memset(memory, 1, size);
	__asm__ volatile("" : : : "memory");
}

/* Without huge pages, which would make more resident than was touched. */
static void *map(size_t size, int flags)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

	madvise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

static void hold_small_blocks(size_t bytes)
{
	for (size_t i = 0; i < bytes / 2000; i++)
		touch(malloc(2000), 2000);
}

static void free_most(bool shows_peak)
{
	struct link {
		struct link *next;
	} *all = NULL;

	for (int i = 0; i < 20000; i++) {
		struct link *block = malloc(2000);
		block->next = all;
		all = block;
	}
	if (shows_peak)
		ddmem_snapshot();
	for (int i = 0; all; i++) {
		struct link *next = all->next;
		if (i % 100)
			free(all);
		all = next;
	}
}

static void *fill_stack(void *unused)
{
	char frame[6 * MB];

	touch(frame, sizeof(frame));
	ddmem_snapshot();
	return unused;
}

static void hold_some_of_each(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L); /* with pages of 16 KiB, a huge one has 32 MiB */
	hold_small_blocks(10 * MB);
	touch(malloc(100 * MB), 20 * MB);
	touch(map(40 * MB, MAP_PRIVATE), 16 * MB);
#ifdef SYS_mmap2
	const long raw_mmap = SYS_mmap2;
#else
	const long raw_mmap = SYS_mmap;
#endif
	touch((void *)syscall(raw_mmap, NULL, 4 * MB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
	                      0L),
	      4 * MB);
	/* Here, because before Linux 6.7 a thread's stack is joined with a private mapping next to it. */
	touch(map(8 * MB, MAP_SHARED), 8 * MB);
	touch(zeroed_data, sizeof(zeroed_data));
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 8 << 20);
	pthread_create(&thread, &attributes, fill_stack, NULL);
	pthread_join(thread, NULL);
}

/* Three workers, all alive at the last one's snapshot. */
static void fork_workers(void)
{
	int ready[2], done[2];
	char byte = 0;

	hold_small_blocks(40 * MB);
	if (pipe(ready) != 0 || pipe(done) != 0)
		abort();
	for (int i = 0; i < 3; i++) {
		if (fork() == 0) {
			close(done[1]);
			hold_small_blocks(10 * MB);
			_exit(write(ready[1], &byte, 1) != 1 || read(done[0], &byte, 1) != 0);
		}
		if (read(ready[0], &byte, 1) != 1)
			abort();
	}
	ddmem_snapshot();
	close(done[1]);
	while (wait(NULL) > 0)
		continue;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (strcmp(mode, "free-most") == 0)
		free_most(false);
	else if (strcmp(mode, "free-most-later") == 0)
		free_most(true);
	else if (strcmp(mode, "sparse") == 0)
		touch(map(1000 * MB, MAP_PRIVATE), 10 * MB);
	else if (strcmp(mode, "heap") == 0)
		hold_small_blocks(40 * MB);
	else if (strcmp(mode, "each") == 0)
		hold_some_of_each();
	else if (strcmp(mode, "workers") == 0)
		fork_workers();
	else
		return 2;
	return 0;
}
