/* Each thread allocates before it gets its name: from itself in two ways, or from the main thread. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_barrier_t barrier;

static void allocate(int count, size_t size)
{
	for (int i = 0; i < count; i++) {
		void *volatile block = malloc(size);
		free(block);
	}
}

static void *pool_worker(void *unused)
{
	allocate(10000, 128);
	pthread_setname_np(pthread_self(), "pool");
	allocate(10000, 128);
	return unused;
}

static void *odd_one(void *unused)
{
	allocate(3, 1 << 20);
	prctl(PR_SET_NAME, "\033[2J\"\xff\nand more than fits");
	return unused;
}

static void *never_ends(void *unused)
{
	allocate(30000, 2049);
	pthread_barrier_wait(&barrier);
	pause();
	return unused;
}

int main(void)
{
	void *(*const starts[])(void *) = { never_ends, pool_worker, pool_worker, odd_one };
	pthread_t threads[4];

	pthread_barrier_init(&barrier, NULL, 2);
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, starts[i], NULL);
	pthread_barrier_wait(&barrier);
	for (int i = 1; i < 4; i++)
		pthread_join(threads[i], NULL);
	return pthread_setname_np(threads[0], "logger") ||
	       !pthread_setname_np(threads[0], "a name that is refused");
}
