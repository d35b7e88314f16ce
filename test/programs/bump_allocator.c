/* A malloc that never reuses memory, with C23's free_sized(). It grows by the break if BY_BREAK is set. */
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	ARENA = 8 << 20,
	HEADER = 16
};

static char *next;

__attribute__((noinline)) static void grow_arena(void)
{
#ifdef BY_BREAK
	next = sbrk(ARENA);
#else
	next = mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#endif
}

static void *take(size_t size)
{
	if (!next)
		grow_arena();

	char *block = next + HEADER;
	memcpy(next, &size, sizeof(size));
	next = block + (size + HEADER - 1) / HEADER * HEADER;
	return block;
}

void *malloc(size_t size)
{
	return take(size);
}

void *calloc(size_t count, size_t size)
{
	return take(count * size);
}

void *realloc(void *old, size_t size)
{
	size_t old_size = old ? *(size_t *)((char *)old - HEADER) : 0;

	return old ? memcpy(malloc(size), old, old_size < size ? old_size : size) : malloc(size);
}

void free(void *block)
{
	(void)block;
}

void free_sized(void *block, size_t size)
{
	memset(block, 0, size);
}
