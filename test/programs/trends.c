/* trends ROUNDS: a leak, a cache that fills once, a buffer that comes and goes, and two brief spikes. */
#include <stdlib.h>
#include <unistd.h>

enum {
	BLOCK = 10000,
	BATCH = 7
};

static void *volatile kept, *volatile batch[BATCH], *volatile spikes[4000];

__attribute__((noinline)) static void leak(void)
{
	kept = malloc(BLOCK / 10);
}

__attribute__((noinline)) static void fill_cache(void)
{
	kept = malloc(BLOCK * 2);
}

__attribute__((noinline)) static void come_and_go(int round)
{
	for (int i = 0; round % BATCH == 0 && i < BATCH; i++)
		free(batch[i]);
	batch[round % BATCH] = malloc(BLOCK);
}

__attribute__((noinline)) static void spike(int count)
{
	for (int i = 0; i < count; i++)
		spikes[i] = malloc(BLOCK);
	for (int i = 0; i < count; i++)
		free(spikes[i]);
}

int main(int argc, char **argv)
{
	int rounds = argc > 1 ? atoi(argv[1]) : 0;

	for (int round = 0; round < rounds; round++) {
		leak();
		if (round < rounds / 5)
			fill_cache();
		come_and_go(round);
		if (round == rounds / 3 || round == 2 * rounds / 3)
			spike(round == rounds / 3 ? 4000 : 2000);
		usleep(5000);
	}
	return 0;
}
