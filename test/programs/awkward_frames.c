/* Allocates under seeded random chains of frames that are hard to unwind, or easy to mistake for one another.
 * Its argument is how many, for each of two threads. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#define FRAME __attribute__((noinline))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

static void step(unsigned path);
static unsigned path_in_handler;
static int rounds;

static FRAME void plain(unsigned path)
{
	step(path);
	KEEP(path);
}

static FRAME void plain_twin(unsigned path)
{
	step(path);
	KEEP(path + 1);
}

static FRAME void variable(unsigned path)
{
	KEEP(alloca(16 * (size_t)(random() % 4 + 1)));
	step(path);
	KEEP(path);
}

static FRAME void realigned(unsigned path)
{
	_Alignas(64) char aligned[64];

	KEEP(aligned);
	KEEP(alloca(16 * (size_t)(random() % 8 + 1)));
	step(path);
	KEEP(aligned);
}

/* Leaves what earlier frames wrote there in place. */
static FRAME void wide(unsigned path)
{
	char unwritten[512];

	KEEP(unwritten);
	step(path);
	KEEP(unwritten);
}

static FRAME void huge(unsigned path)
{
	char unwritten[3 << 20];

	KEEP(unwritten);
	step(path);
	KEEP(unwritten);
}

static int compare(const void *left, const void *right)
{
	step(*(const unsigned *)left);
	return left < right;
}

static FRAME void through_libc(unsigned path)
{
	qsort((unsigned[]){ path, path }, 2, sizeof(path), compare);
}

static void handler(int number)
{
	step(path_in_handler);
	KEEP(number);
}

static FRAME void signalled(unsigned path)
{
	path_in_handler = path;
	KEEP(raise(SIGUSR1));
}

static FRAME void step(unsigned path)
{
	static void (*const frames[])(unsigned) = { plain, plain_twin, variable,     realigned,
		                                    wide,  variable,   through_libc, signalled };

	if (path) {
		frames[path % 8](path / 8);
	} else {
		void *block = malloc(8);
		KEEP(block);
		free(block);
	}
	KEEP(path);
}

static void *run(void *unused)
{
	unsigned path = 0;

	/* Mostly one frame changes, so that much of the previous stack seems to stand. */
	for (int i = 0; i < rounds; i++) {
		path ^= (unsigned)(random() % 8) << 3 * (random() % 5);
		step(path >> 3 * (random() % 8 == 0));
	}
	huge(1);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	rounds = atoi(argv[argc - 1]);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_NODEFER }, NULL);
	run(NULL);
	return pthread_create(&thread, NULL, run, NULL) || pthread_join(thread, NULL);
}
