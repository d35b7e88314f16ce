/* Usage: pantry SCALE [wait]
 *
 * At its peak it holds SCALE times: 1,000 jars of 100 bytes, a sack of 3,000,000 and a label of 7,000.
 * It frees the sack, and makes 500 crumbs of 10 bytes that are freed at once. With `wait`, it stocks
 * that many jars again for each line of input, and answers each with a line. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static void *volatile kept;

APART static void stock_jars(int count)
{
	for (int i = 0; i < count; i++)
		kept = malloc(100); /* a jar */
}

APART static void *fill_sack(size_t size)
{
	kept = malloc(size);
	return memset(kept, 1, size);
}

/* Tests overwrite this name in the built program. */
APART static void write_label_with_a_name_that_is_long_enough_to_be_replaced_by_anything(size_t size)
{
	kept = malloc(size);
}

APART static void drop_crumbs(int count)
{
	for (int i = 0; i < count; i++)
		free(kept = malloc(10));
}

APART static void shop(int scale)
{
	stock_jars(1000 * scale);
	write_label_with_a_name_that_is_long_enough_to_be_replaced_by_anything(7000 * (size_t)scale);
	free(fill_sack(3000000 * (size_t)scale));
}

int main(int argc, char **argv)
{
	int scale = atoi(argv[1]);
	char byte;

	shop(scale);
	drop_crumbs(500 * scale);
	while (argc > 2 && strcmp(argv[2], "wait") == 0 && write(1, "\n", 1) == 1 && read(0, &byte, 1) == 1)
		stock_jars(1000 * scale);
	return 0;
}
