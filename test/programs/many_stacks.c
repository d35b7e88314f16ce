/* Allocates once from each of 2^17 different stacks. */
#include <stdlib.h>

static void *volatile last;

__attribute__((noipa)) static void descend(int depth)
{
	if (depth) {
		descend(depth - 1);
		descend(depth - 1);
	} else {
		free(last = malloc(100));
	}
	last = NULL; /* so that no call is a jump */
}

int main(void)
{
	descend(17);
	return 0;
}
