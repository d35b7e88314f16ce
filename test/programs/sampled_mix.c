/* Known totals in a strictly periodic pattern. Each function is one callsite. */
#include <stdlib.h>

enum {
	ROUNDS = 40000
};

static void *volatile sink;

#define SITE(name, expression)                                                                               \
	static __attribute__((noipa)) void name(size_t round)                                                \
	{                                                                                                    \
		(void)round;                                                                                 \
		expression;                                                                                  \
		sink = NULL;                                                                                 \
	}

SITE(tiny, for (int i = 0; i < 8; i++) free(sink = malloc(8)))
SITE(kept, sink = malloc(100))
SITE(varied, free(sink = malloc(1 + round % 2000)))
SITE(near_interval, if (round % 40 == 0) free(sink = calloc(1, 8192)))
SITE(grown, free(sink = realloc(sink = malloc(200), 600)))
SITE(huge, if (round % 4000 == 0) free(sink = malloc(1 << 20)))

int main(void)
{
	for (size_t round = 0; round < ROUNDS; round++) {
		tiny(round);
		kept(round);
		varied(round);
		near_interval(round);
		grown(round);
		huge(round);
	}
	return 0;
}
