#include "symbols/downloads.h"

#include <pthread.h>

#include "base/vec.h"
#include "symbols/debuginfod.h"

struct order {
	char *build_id, *path;
};

struct downloads {
	pthread_t thread;
	struct debuginfod debuginfod;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	VEC(struct order) orders;
	size_t finished;
};

static void *run(void *argument)
{
	struct downloads *downloads = argument;

	pthread_mutex_lock(&downloads->lock);
	while (!downloads->debuginfod.is_cancelled) {
		if (downloads->finished == downloads->orders.count) {
			pthread_cond_wait(&downloads->changed, &downloads->lock);
			continue;
		}
		const char *build_id = downloads->orders.items[downloads->finished].build_id;

		pthread_mutex_unlock(&downloads->lock);
		char *path = debuginfod_fetch(&downloads->debuginfod, build_id);
		pthread_mutex_lock(&downloads->lock);
		downloads->orders.items[downloads->finished++].path = path;
		pthread_cond_broadcast(&downloads->changed);
	}
	pthread_mutex_unlock(&downloads->lock);
	return NULL;
}

struct downloads *downloads_start(void)
{
	struct downloads *downloads = xcalloc(1, sizeof(*downloads));

	pthread_mutex_init(&downloads->lock, NULL);
	pthread_cond_init(&downloads->changed, NULL);
	if (pthread_create(&downloads->thread, NULL, run, downloads) != 0)
		out_of_memory();
	pthread_setname_np(downloads->thread, "ddmem-download");
	return downloads;
}

void downloads_stop(struct downloads *downloads)
{
	if (!downloads)
		return;
	pthread_mutex_lock(&downloads->lock);
	downloads->debuginfod.is_cancelled = true;
	pthread_cond_broadcast(&downloads->changed);
	pthread_mutex_unlock(&downloads->lock);
	pthread_join(downloads->thread, NULL);
	debuginfod_close(&downloads->debuginfod);
	VEC_FOREACH(order, &downloads->orders) {
		free(order->build_id);
		free(order->path);
	}
	VEC_FREE(&downloads->orders);
	free(downloads);
}

size_t downloads_order(struct downloads *downloads, const char *build_id)
{
	size_t at = 0;

	pthread_mutex_lock(&downloads->lock);
	while (at < downloads->orders.count && strcmp(downloads->orders.items[at].build_id, build_id) != 0)
		at++;
	if (at == downloads->orders.count)
		VEC_PUSH(&downloads->orders, (struct order){ .build_id = xstrdup(build_id) });
	pthread_cond_broadcast(&downloads->changed);
	pthread_mutex_unlock(&downloads->lock);
	return at + 1;
}

const char *downloads_path(struct downloads *downloads, size_t ticket)
{
	pthread_mutex_lock(&downloads->lock);
	const char *path = downloads->orders.items[ticket - 1].path;
	pthread_mutex_unlock(&downloads->lock);
	return path;
}

bool downloads_await(struct downloads *downloads, struct timespec deadline)
{
	pthread_mutex_lock(&downloads->lock);
	while (downloads->finished < downloads->orders.count &&
	       pthread_cond_clockwait(&downloads->changed, &downloads->lock, CLOCK_MONOTONIC, &deadline) == 0)
		continue;

	bool is_done = downloads->finished == downloads->orders.count;
	pthread_mutex_unlock(&downloads->lock);
	return is_done;
}
