// sampled_corners MODE: ways of allocating that an estimate can get wrong.
#include <cstdlib>
#include <new>
#include <string_view>

#include "ddmem.h"

static void *volatile block;

// 4,096 stacks, with one block each.
static __attribute__((noipa)) void branch(int depth)
{
	if (!depth) {
		block = malloc(4096);
		return;
	}
	branch(depth - 1);
	branch(depth - 1);
	block = nullptr;
}

static __attribute__((noipa)) void regrow()
{
	for (int i = 0; i < 20000; i++)
		block = realloc(block, 200);
}

static __attribute__((noipa)) void reuse_pool()
{
	static char pool[1000][64];

	for (int round = 0; round < 100; round++)
		for (char *cell : pool)
			ddmem_pool_alloc(cell, 64);
}

static __attribute__((noipa)) void align()
{
	for (int i = 0; i < 100000; i++)
		operator delete(block = operator new(24, std::align_val_t(256)), std::align_val_t(256));
}

int main(int, char **argv)
{
	std::string_view mode = argv[1];

	if (mode == "stacks")
		branch(12);
	else if (mode == "realloc")
		regrow();
	else if (mode == "pool")
		reuse_pool();
	else if (mode == "aligned")
		align();
	else
		return 2;
}
