/* Allocates DEPTH calls deep, then once more near the top. */
#include <stdlib.h>

__attribute__((noinline)) void *innermost(size_t size)
{
	void *volatile block = malloc(size);
	return block;
}

__attribute__((noinline)) void *recurse(int depth, size_t size)
{
	void *volatile block = depth > 1 ? recurse(depth - 1, size) : innermost(size);
	return block;
}

int main(int argc, char **argv)
{
	return argc < 2 || !recurse(1, 1) || !recurse(atoi(argv[1]), 1000) || !recurse(2, 20);
}
