/* Inlined calls, clones and cold parts, for comparing names with addr2line. */
#include <stdio.h>
#include <stdlib.h>

struct list {
	long *items;
	size_t count;
};

static inline __attribute__((always_inline)) void *checked(void *block)
{
	if (!block)
		abort();
	return block;
}

static inline __attribute__((always_inline)) void grow(struct list *list, size_t step)
{
	list->items = checked(realloc(list->items, (list->count + step) * sizeof(long)));
}

static __attribute__((noinline)) void local_push(struct list *list, long value, size_t step)
{
	if (list->count % step == 0)
		grow(list, step);
	list->items[list->count++] = value;
}

__attribute__((noinline)) void exported_fill(struct list *list, int count)
{
	for (int i = 0; i < count; i++)
		local_push(list, i, 16);
}

int main(int argc, char **argv)
{
	struct list list = { 0 };

	exported_fill(&list, argc * 100);
	printf("%s %zu\n", argv[0], list.count);
	free(list.items);
	return 0;
}
