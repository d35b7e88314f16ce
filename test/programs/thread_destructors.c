/* Runs 100 threads, one after another. Each allocates once, and once more in the destructor of a key. */
#include <pthread.h>
#include <stdlib.h>

static pthread_key_t key;

static void destroy(void *value)
{
	void *volatile block = malloc(5);

	free(block);
	free(value);
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	pthread_setspecific(key, malloc(10));
	return unused;
}

int main(void)
{
	if (pthread_key_create(&key, destroy))
		return 1;
	for (int i = 0; i < 100; i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL))
			return 1;
	}
	return 0;
}
