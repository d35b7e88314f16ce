/* survivors PAGES [fork|daemon]: keeps one block of 40 bytes in each of so many pages, and frees the rest. */
#include <ddmem.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PAGE = 4096,
	SIZE = 40,
	MOST_BLOCKS = 1 << 21
};

static void *volatile blocks[MOST_BLOCKS], *volatile kept;

/* Marks the blocks to keep: the first that lies wholly in each page, after a page of leeway. */
__attribute__((noinline)) static size_t scatter(size_t pages)
{
	size_t count = 0;
	uintptr_t page = 0;

	for (size_t found = 0; found < pages; count++) {
		uintptr_t block = (uintptr_t)malloc(SIZE);

		if (count > PAGE / SIZE && block / PAGE != page && block % PAGE + SIZE <= PAGE)
			page = block / PAGE, found++;
		else
			blocks[count] = (void *)block;
	}
	return count;
}

/* More bytes and more blocks than the survivors, but in full pages. */
__attribute__((noinline)) static void pack(size_t pages)
{
	for (size_t i = 0; i < 2 * pages; i++)
		kept = aligned_alloc(PAGE, PAGE);
}

int main(int argc, char **argv)
{
	size_t pages = strtoul(argv[1], NULL, 10), count = scatter(pages);

	pack(pages);
	for (size_t i = 0; i < count; i++)
		free(blocks[i]);
	ddmem_snapshot();
	if (argc < 3)
		return 0;

	int parent_lives[2];
	char end;
	if (pipe(parent_lives) != 0)
		return 1;
	if (fork() != 0)
		return strcmp(argv[2], "fork") == 0 && wait(NULL) < 0;
	close(parent_lives[1]);
	if (strcmp(argv[2], "daemon") == 0 && read(parent_lives[0], &end, 1) != 0)
		return 1;
	kept = aligned_alloc(PAGE, PAGE);
	return 0;
}
