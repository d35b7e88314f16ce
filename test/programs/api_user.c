/* Uses all of ddmem.h. It is C and C++ alike. */
#include <stdio.h>
#include <stdlib.h>

#include <ddmem.h>

#define SEPARATE __attribute__((noinline))

static void *volatile latest;

static SEPARATE char *make_pool(void)
{
	ddmem_pause();
	ddmem_pause();
	ddmem_resume();
	char *pool = (char *)malloc(1 << 20);
	ddmem_resume();
	return pool;
}

static SEPARATE void carve(char *pool)
{
	for (int i = 0; i < 100; i++)
		ddmem_pool_alloc(pool + 24 * i, 24);
	ddmem_pool_alloc(pool + 4096, 100000);
	for (int i = 0; i < 40; i++)
		ddmem_pool_free(pool + 24 * i);
}

static SEPARATE void plain(void)
{
	latest = malloc(500);
}

int main(void)
{
	plain();
	ddmem_mark("warm \033[31m");
	ddmem_snapshot();
	carve(make_pool());
	ddmem_pause();
	free(latest);
	ddmem_resume();
	ddmem_resume();
	plain();
	plain();
	puts(dlerror() ? "dlerror is set" : "done");
	return 0;
}
