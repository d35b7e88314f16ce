/* Keeps one block of 100 bytes, and frees another with free_sized(). */
#include <stdlib.h>

void free_sized(void *block, size_t size);

void *volatile kept;

int main(void)
{
	kept = malloc(700);
	free_sized(kept, 700);
	kept = malloc(100);
	return 0;
}
