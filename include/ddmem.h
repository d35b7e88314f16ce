/* ddmem.h - lets a program talk to the ddmem heap profiler. C99 or C++; MIT licence.
 *
 * There is nothing to link. When the program does not run under ddmem, every call does nothing.
 * All calls are thread-safe. The first one in each source file calls dlsym(). */
#ifndef DDMEM_H
#define DDMEM_H

#include <dlfcn.h>
#include <stddef.h>

/* Not for direct use. */
enum ddmem_request_ {
	DDMEM_MARK_ = 1,
	DDMEM_SNAPSHOT_,
	DDMEM_PAUSE_,
	DDMEM_RESUME_,
	DDMEM_POOL_ALLOC_,
	DDMEM_POOL_FREE_
};

typedef void (*ddmem_entry_)(int request, const void *pointer, size_t size);

#define DDMEM_INLINE_ static __inline__ __attribute__((always_inline, artificial, unused))

DDMEM_INLINE_ void ddmem_call_(int request, const void *pointer, size_t size)
{
	static void *found;
	void *symbol = __atomic_load_n(&found, __ATOMIC_RELAXED);

	if (!symbol) {
		symbol = dlsym(NULL, "ddmem_request");
		if (!symbol) {
			(void)dlerror();
			symbol = &found;
		}
		__atomic_store_n(&found, symbol, __ATOMIC_RELAXED);
	}
	if (symbol != &found) {
		ddmem_entry_ entry;
		__builtin_memcpy(&entry, &symbol, sizeof(entry));
		entry(request, pointer, size);
		__asm__ __volatile__(""); /* no tail call: the caller's frame names the block */
	}
}

/* Names this moment in the profile. The name is copied, up to 255 bytes. */
DDMEM_INLINE_ void ddmem_mark(const char *name)
{
	ddmem_call_(DDMEM_MARK_, name, 0);
}

/* Saves the profile as it is at this call, as the next numbered snapshot beside the output.
 * Returns once the numbers are taken; the file follows in the background. */
DDMEM_INLINE_ void ddmem_snapshot(void)
{
	ddmem_call_(DDMEM_SNAPSHOT_, NULL, 0);
}

/* Until the matching ddmem_resume(), what this thread allocates or maps is left out of the profile.
 * What it frees still counts. Pauses nest. */
DDMEM_INLINE_ void ddmem_pause(void)
{
	ddmem_call_(DDMEM_PAUSE_, NULL, 0);
}

DDMEM_INLINE_ void ddmem_resume(void)
{
	ddmem_call_(DDMEM_RESUME_, NULL, 0);
}

/* Reports a block that the program's own allocator handed out; it counts as heap. Get the pool's
 * backing memory between ddmem_pause() and ddmem_resume(), or those bytes count twice. */
DDMEM_INLINE_ void ddmem_pool_alloc(const void *block, size_t size)
{
	ddmem_call_(DDMEM_POOL_ALLOC_, block, size);
}

/* Call it before the block can be handed out again. */
DDMEM_INLINE_ void ddmem_pool_free(const void *block)
{
	ddmem_call_(DDMEM_POOL_FREE_, block, 0);
}

#endif
