/* resident MODE: holds memory of one kind, in amounts that the test knows. */
#include <fcntl.h>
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

static void *hold_ten_megabytes(void *unused)
{
	hold_small_blocks(10 * MB);
	return unused;
}

static void hold_in_threads(void)
{
	pthread_t thread;

	for (int i = 0; i < 4; i++) {
		pthread_create(&thread, NULL, hold_ten_megabytes, NULL);
		pthread_join(thread, NULL);
	}
}

static void *outlive(void *first_thread)
{
	pthread_join((pthread_t)first_thread, NULL);
	hold_small_blocks(40 * MB);
	ddmem_snapshot();
	_exit(0);
}

static void end_first_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, outlive, (void *)pthread_self());
	pthread_exit(NULL);
}

/* The kernel joins the block and the mapping into one region. */
static void read_a_block_and_write_a_mapping(void)
{
	prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L);

	volatile char *block = sink = calloc(1, 40 * MB);
	touch(mmap(NULL, 10 * MB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 10 * MB);
	for (size_t at = 0; at < 40 * MB; at += 4096)
		(void)block[at];
	ddmem_snapshot();
}

/* Parent and child map one file with different lengths. Each also has 5 MB of /dev/zero to itself. */
static void share_a_file(void)
{
	int file = (int)syscall(SYS_memfd_create, "shared", 0);

	if (ftruncate(file, 21 * MB) != 0)
		abort();
	for (size_t size = 21 * MB; size >= 20 * MB; size -= MB) {
		void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
		void *own =
			mmap(NULL, 5 * MB, PROT_READ | PROT_WRITE, MAP_PRIVATE, open("/dev/zero", O_RDWR), 0);

		touch(shared, 20 * MB);
		touch(own, 5 * MB);
		madvise(shared, size, MADV_DONTFORK);
		madvise(own, 5 * MB, MADV_DONTFORK);
		if (size == 20 * MB)
			ddmem_snapshot();
		else if (fork() && wait(NULL))
			return;
	}
}

static void fill_an_inherited_block(void)
{
	void *block = sink = malloc(40 * MB);

	if (fork() && wait(NULL))
		return;
	touch(block, 40 * MB);
	ddmem_snapshot();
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
	else if (strcmp(mode, "threads") == 0)
		hold_in_threads();
	else if (strcmp(mode, "first-thread-ends") == 0)
		end_first_thread();
	else if (strcmp(mode, "zeros") == 0)
		read_a_block_and_write_a_mapping();
	else if (strcmp(mode, "shared-file") == 0)
		share_a_file();
	else if (strcmp(mode, "inherited") == 0)
		fill_an_inherited_block();
	else
		return 2;
	return 0;
}
