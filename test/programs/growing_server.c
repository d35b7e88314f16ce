/* Its peak is at the start, and each line of input leaves 1000 bytes behind. */
#include <stdio.h>
#include <stdlib.h>

void *volatile block;

__attribute__((noinline)) void remember(void)
{
	block = malloc(1000);
}

int main(void)
{
	block = malloc(8000000);
	free(block);
	while (getchar() != EOF) {
		remember();
		puts("served");
		fflush(stdout);
	}
	return 0;
}
