/* A JIT that obeys lines on stdin, and answers each with its pid. A slot is a place for code.
 *
 *   where SLOT            answers instead with an address in the call that framed code makes there
 *   framed SLOT           code that keeps a frame pointer
 *   frameless SLOT NAME   code that spoils it, with a jitdump record, a line and unwind data
 *   damaged SLOT SEED     the same, with random bytes in its unwind data
 *   name SLOT NAME        a line in the perf map
 *   call SLOT BYTES       run it; it allocates
 *   stray SLOT VALUE      allocate from code whose frame pointer is VALUE above the stack pointer
 *   many COUNT            as many mappings, each of which is named and allocates 100 bytes
 *   mount                 an empty /tmp
 *   fork                  the child goes on */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "small_jit_code.h"

enum {
	PAGE = 4096,
	SLOT_SIZE = 2 * PAGE, /* with a gap, so that the kernel keeps the mappings apart */
	SLOTS = 10000
};

typedef void *generated(size_t bytes, void *(*allocate)(size_t), uintptr_t value);

static char *area;
static int dump = -1;
static void *volatile kept;

static char *place(long slot, const void *code, size_t size)
{
	char *start = area + slot * SLOT_SIZE;

	mprotect(start, PAGE, PROT_READ | PROT_WRITE);
	memcpy(start, code, size);
	__builtin___clear_cache(start, start + size);
	mprotect(start, PAGE, PROT_READ | PROT_EXEC);
	return start;
}

static void name(long slot, const char *text)
{
	static int map = -1, owner;
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	if (owner != getpid())
		map = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
	owner = getpid();
	dprintf(map, "%lx %x %s\n", (unsigned long)(area + slot * SLOT_SIZE), CODE_SIZE, text);
}

static void put(const void *bytes, size_t size)
{
	if (write(dump, bytes, size) != (ssize_t)size)
		abort();
}

static void put_record(uint32_t id, const uint64_t *fields, size_t count, const void *tail, size_t tail_size)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	put((uint32_t[]){ id, 16 + 8 * count + tail_size }, 8);
	put((uint64_t[]){ now.tv_sec * 1000000000ull + now.tv_nsec }, 8);
	put(fields, 8 * count);
	put(tail, tail_size);
}

static void describe(const char *code, const char *text, const uint8_t *unwinding)
{
	uint64_t address = (uintptr_t)code;
	char path[64];

	if (dump < 0) {
		snprintf(path, sizeof(path), "jit-%d.dump", getpid());
		dump = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
		put((uint32_t[10]){ 0x4a695444, 1, 40, MACHINE, 0, getpid() }, 40);
		kept = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0);
	}
	put_record(2, (uint64_t[]){ address, 1, address, 42 }, 4, "toy.src", 8);
	put_record(4, (uint64_t[]){ sizeof(eh_frame), 0, 0 }, 3, unwinding, sizeof(eh_frame));
	put_record(0, (uint64_t[]){ getpid(), address, address, CODE_SIZE, 0 }, 5, text, strlen(text) + 1);
}

static void describe_badly(const char *code, unsigned seed)
{
	uint8_t copy[sizeof(eh_frame)];

	memcpy(copy, eh_frame, sizeof(copy));
	for (unsigned changes = seed % 4 + 1; changes--;)
		copy[rand_r(&seed) % sizeof(copy)] = (uint8_t)rand_r(&seed);
	describe(code, "damaged", copy);
}

__attribute__((noinline)) static void *helper(size_t bytes)
{
	return kept = malloc(bytes);
}

__attribute__((noinline)) static void enter(long slot, size_t bytes, uintptr_t value)
{
	kept = ((generated *)(area + slot * SLOT_SIZE))(bytes, helper, value);
}

static void obey(const char *verb, long slot, const char *word)
{
	if (!strcmp(verb, "framed")) {
		place(slot, framed, sizeof(framed));
	} else if (!strcmp(verb, "frameless")) {
		describe(place(slot, frameless, sizeof(frameless)), word, eh_frame);
	} else if (!strcmp(verb, "damaged")) {
		describe_badly(place(slot, frameless, sizeof(frameless)), (unsigned)strtoul(word, NULL, 0));
	} else if (!strcmp(verb, "name")) {
		name(slot, word);
	} else if (!strcmp(verb, "call")) {
		enter(slot, strtoul(word, NULL, 0), 1);
	} else if (!strcmp(verb, "stray")) {
		place(slot, frameless, sizeof(frameless));
		enter(slot, 100, (uintptr_t)strtoull(word, NULL, 0));
	} else if (!strcmp(verb, "mount") && mount("none", "/tmp", "tmpfs", 0, NULL)) {
		abort();
	} else if (!strcmp(verb, "fork") && fork()) {
		wait(NULL);
		_exit(0);
	}
	for (long i = 0; !strcmp(verb, "many") && i < slot; i++) {
		char text[32];
		snprintf(text, sizeof(text), "function%ld", i);
		place(i, framed, sizeof(framed));
		name(i, text);
		enter(i, 100, 1);
	}
}

int main(void)
{
	area = mmap(NULL, (size_t)SLOTS * SLOT_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (char line[256]; fgets(line, sizeof(line), stdin);) {
		char verb[32] = "", slot[32] = "", word[128] = "";

		sscanf(line, "%31s %31s %127[^\n]", verb, slot, word);
		obey(verb, strtol(slot, NULL, 0), word);
		if (!strcmp(verb, "where"))
			printf("%p\n", area + strtol(slot, NULL, 0) * SLOT_SIZE + FRAMED_RETURN - 1);
		else
			printf("%d\n", getpid());
		fflush(stdout);
	}
	return 0;
}
