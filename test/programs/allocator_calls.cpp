// Calls every kind of entry point of the allocator that is loaded. It builds as C too.
// Each function keeps ROUNDS blocks of SIZE bytes, and frees as many again.
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __cplusplus
#include <new>
extern "C" {
#endif

#define WEAK __attribute__((weak))
#define SITE __attribute__((noinline))

WEAK void *mallocx(size_t size, int flags);
WEAK void *rallocx(void *block, size_t size, int flags);
WEAK size_t xallocx(void *block, size_t size, size_t extra, int flags);
WEAK void sdallocx(void *block, size_t size, int flags);
WEAK void *tc_malloc(size_t size);
WEAK void *tc_new(size_t size);
WEAK void *tc_realloc(void *block, size_t size);
WEAK int tc_posix_memalign(void **block, size_t alignment, size_t size);
WEAK void tc_free_sized(void *block, size_t size);
WEAK void *mi_malloc(size_t size);
WEAK void *mi_new_n(size_t count, size_t size);
WEAK void *mi_new_realloc(void *block, size_t size);
WEAK void *mi_reallocn(void *block, size_t count, size_t size);
WEAK char *mi_strndup(const char *text, size_t length);
WEAK void mi_free(void *block);
WEAK void *mi_heap_new(void);
WEAK void *mi_heap_calloc(void *heap, size_t count, size_t size);
WEAK void mi_heap_destroy(void *heap);
WEAK int MallocExtension_GetOwnership(const void *block);
WEAK int mi_check_owned(const void *block);
WEAK int mallctl(const char *name, void *old, size_t *old_size, void *value, size_t size);

enum {
	ROUNDS = 1000,
	SIZE = 1024
};

static void *volatile last;
static char text[2 * SIZE];

static void *use(void *block)
{
	if (!block)
		abort();
	return last = block;
}

SITE void by_malloc(void)
{
	free(use(malloc(SIZE)));
	use(calloc(4, SIZE / 4));
}

SITE void by_realloc(void)
{
	use(realloc(use(aligned_alloc(64, SIZE)), SIZE));
}

#ifdef __cplusplus
SITE void by_new(void)
{
	operator delete(use(operator new(SIZE)), SIZE);
	use(operator new[](SIZE, std::nothrow));
}

SITE void by_aligned_new(void)
{
	operator delete[](use(operator new[](SIZE, std::align_val_t(256))), SIZE, std::align_val_t(256));
	use(operator new(SIZE, std::align_val_t(256)));
}
#endif

SITE void by_own_call(void)
{
	if (mallocx) {
		sdallocx(use(mallocx(SIZE, 0)), SIZE, 0);
		use(mallocx(SIZE, 0));
	} else if (tc_malloc) {
		void *block = NULL;
		tc_free_sized(use(tc_new(SIZE)), SIZE);
		use(tc_posix_memalign(&block, 64, SIZE) ? NULL : block);
	} else {
		mi_free(use(mi_new_n(4, SIZE / 4)));
		use(mi_strndup(text, SIZE - 1));
	}
}

/* The first attempt fails, and leaves the block alone. */
SITE void by_own_resize(void)
{
	void *block = use(malloc(SIZE));

	if (mallocx && xallocx(block, 1 << 30, 0, 0) == SIZE)
		use(rallocx(block, SIZE, 0));
	else if (tc_malloc)
		use(tc_realloc(block, SIZE));
	else if (!mi_reallocn(block, SIZE_MAX / 2 + 1, 2))
		use(mi_new_realloc(block, SIZE));
}

SITE void by_lookup(void)
{
	static void *(*allocate)(size_t, int);

	if (!allocate)
		*(void **)&allocate = dlsym(RTLD_DEFAULT, mallocx     ? "mallocx"
		                                          : tc_malloc ? "tc_malloc"
		                                                      : "mi_malloc");
	free(use(allocate(SIZE, 0)));
	use(allocate(SIZE, 0));
}

SITE void in_destroyed_heap(void)
{
	void *heap = mi_heap_new();

	for (int i = 0; i < ROUNDS; i++)
		use(mi_heap_calloc(heap, 4, SIZE / 4));
	mi_heap_destroy(heap);
}

static void *work(void *unused)
{
	for (int i = 0; i < ROUNDS / 2; i++) {
		by_malloc();
		by_realloc();
#ifdef __cplusplus
		by_new();
		by_aligned_new();
#endif
		by_own_call();
		by_own_resize();
		by_lookup();
	}
	return unused;
}

static uint64_t jemalloc_total(void)
{
	uint64_t total = 0;
	size_t size = sizeof(total);

	mallctl("thread.allocated", &total, &size, NULL, 0);
	return total;
}

static const char *owner_of_malloc(void)
{
	uint64_t before = mallocx ? jemalloc_total() : 0;
	void *block = use(malloc(SIZE));

	if (mallocx && jemalloc_total() > before)
		return "jemalloc";
	if (tc_malloc && MallocExtension_GetOwnership(block) == 1)
		return "tcmalloc";
	return mi_malloc && (char)mi_check_owned(block) ? "mimalloc" : "glibc";
}

#ifdef __cplusplus
}

static void survive_bad_alloc()
{
	volatile size_t too_much = SIZE_MAX - (1 << 24);

	try {
		use(operator new(too_much));
		abort();
	} catch (const std::bad_alloc &) {
	}
}
#endif

int main(void)
{
	static const char *const names[] = { "mallocx", "tc_malloc", "mi_malloc", "free_sized", "_ZdlPv" };
	pthread_t thread;

	printf("%s weak %d%d%d dlsym ", owner_of_malloc(), !!mallocx, !!tc_malloc, !!mi_malloc);
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		printf("%d", !!dlsym(RTLD_DEFAULT, names[i]));
	printf("\n");
	fflush(stdout);
	if (!mallocx && !tc_malloc && !mi_malloc)
		return 0;

	memset(text, 'x', sizeof(text) - 1);
#ifdef __cplusplus
	if (!mi_malloc) /* built as C, mimalloc aborts instead */
		survive_bad_alloc();
#endif
	if (mi_malloc)
		in_destroyed_heap();
	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
	if (fork() == 0)
		_exit(work(NULL) != NULL);
	wait(NULL);
	return 0;
}
