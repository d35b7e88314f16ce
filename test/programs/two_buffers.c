/* Two calls to one wrapper. The tests of diff and check edit this text and build it again. */
#include <stdlib.h>
#include <string.h>

char *names, *index_table;

__attribute__((noinline)) char *get_buffer(size_t size)
{
	char *buffer = malloc(size);
	if (!buffer)
		abort();
	return memset(buffer, 1, 1) ? buffer : NULL;
}

__attribute__((noinline)) void load(void)
{
	names = get_buffer(1000000);
	index_table = get_buffer(2000000);
}

int main(void)
{
	load();
	return 0;
}
