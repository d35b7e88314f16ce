/* Threads, forks and execs that race each other. Each keeps blocks of a size of its own. */
#include <pthread.h>
#include <spawn.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *volatile sink;

static void dawdle(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	usleep((useconds_t)(now.tv_nsec % 4999));
}

static void *work(void *size)
{
	dawdle();
	for (int i = 0; i < 20000; i++)
		sink = malloc((uintptr_t)size);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[3];

	if (argc > 1)
		return work((void *)64) != NULL;
	for (int i = 0; i < 3; i++) {
		if (fork() == 0) {
			work((void *)32);
			execl(argv[0], argv[0], "execed", NULL);
		}
		posix_spawn(&(pid_t){ 0 }, argv[0], NULL, NULL, (char *[]){ argv[0], "spawned", NULL }, NULL);
	}
	for (uintptr_t i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, work, (void *)(16 + 50 * i));
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	while (wait(NULL) > 0)
		continue;
	return 0;
}
