/* Allocates one small block before ddmem's constructor has run. */
#include <stdlib.h>

static void *volatile block;

static void before_constructors(void)
{
	block = malloc(8);
}

__attribute__((used, section(".preinit_array"))) static void (*const hook)(void) = before_constructors;

int main(void)
{
	return 0;
}
