/* sampled_frees COUNT: everything that the functions named gone_* allocate is freed in some awkward way. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void **blocks;
static size_t count;
static volatile size_t too_much = SIZE_MAX / 4 * 3; /* half can be had in 32 bits */

#define FILLER(name)                                                                                         \
	static __attribute__((noipa)) void name(size_t how_many)                                             \
	{                                                                                                    \
		for (size_t i = 0; i < how_many; i++)                                                        \
			blocks[i] = malloc(24);                                                              \
	}

FILLER(gone_on_another_thread)
FILLER(gone_after_failed_realloc)
FILLER(gone_by_realloc)
FILLER(gone_in_a_daemonised_child)
FILLER(gone_on_a_thread_that_freed_first)
FILLER(kept_after_failed_realloc)

static void *free_all(void *how_many)
{
	for (size_t i = 0; i < (uintptr_t)how_many; i++)
		free(blocks[i]);
	return NULL;
}

static void *free_and_start_over(void *how_many)
{
	free_all(how_many);
	gone_on_a_thread_that_freed_first(1000);
	return free_all((void *)1000);
}

static __attribute__((noipa)) void *gone_on_a_thread_that_began_with_realloc(void *block)
{
	free(realloc(block, 1000));
	return NULL;
}

static void fail_to_grow(size_t how_many)
{
	for (size_t i = 0; i < how_many; i++)
		if (realloc(blocks[i], too_much))
			abort();
}

int main(int argc, char **argv)
{
	const size_t some = 5000;
	pthread_t thread;

	count = argc > 1 ? strtoul(argv[1], NULL, 10) : some;
	blocks = calloc(count + some, sizeof(*blocks));

	pthread_create(&thread, NULL, gone_on_a_thread_that_began_with_realloc, malloc(20000));
	pthread_join(thread, NULL);

	gone_after_failed_realloc(some);
	fail_to_grow(some);
	free_all((void *)some);

	kept_after_failed_realloc(some);
	fail_to_grow(some);

	gone_by_realloc(some);
	for (size_t i = 0; i < some; i++)
		blocks[i] = realloc(blocks[i], i % 2 ? 0 : 3);

	gone_on_another_thread(count);
	pthread_create(&thread, NULL, free_and_start_over, (void *)count);
	pthread_join(thread, NULL);

	/* The child frees blocks that it inherited and that then became its own. */
	gone_in_a_daemonised_child(some);
	int ends[2];
	if (pipe(ends) != 0)
		return 1;
	if (fork() == 0) {
		pid_t owner = getpid();

		gone_in_a_daemonised_child(some);
		if (fork() == 0) {
			while (kill(owner, 0) == 0)
				usleep(1000);
			free_all((void *)some);
		}
		return 0;
	}
	close(ends[1]);
	wait(NULL);
	free_all((void *)some);
	return (int)read(ends[0], &(char){ 0 }, 1);
}
