/* small_blocks.h - the two events that are nearly all of a recording, inlined into the worker's loop. */
#pragma once

#include "heap/heap.h"

/* Out of line, for what is rare. */
void heap_save_for_peaks(struct heap *heap, struct heap_process *process, uint32_t site);
void heap_note_peaks(struct heap *heap, struct heap_process *process);
uint64_t *heap_clear_slot(struct heap *heap, struct heap_process *process, uint64_t address);
void heap_release(struct heap *heap, struct heap_process *process, struct heap_thread *thread,
                  uint64_t address);

/* Before what is live at a site changes. */
static inline struct heap_site *heap_change_site(struct heap *heap, struct heap_process *process, uint32_t id)
{
	struct heap_site *site = &heap->sites.items[id];

	if (unlikely(site->changed_at != heap->epoch))
		heap_save_for_peaks(heap, process, id);
	return site;
}

/* A total is at its highest just before it falls, so only then is it compared with the peaks. */
static inline void heap_before_decrease(struct heap *heap, struct heap_process *process)
{
	if (unlikely(process->ledger.small_bytes > process->ledger.small_limit ||
	             heap->ledger.small_bytes > heap->ledger.small_limit))
		heap_note_peaks(heap, process);
}

/* An exact block below HEAP_LARGE_BLOCK, while heap->least_interval is 0 and no realloc is under way. */
static inline void heap_alloc_small(struct heap *heap, struct heap_process *process,
                                    struct heap_thread *thread, uint32_t site_id, uint64_t address,
                                    uint32_t size)
{
	uint64_t *slot = live_table_quick_slot(&process->small, address);

	if (unlikely(!slot || *slot))
		slot = heap_clear_slot(heap, process, address);
	thread->last_address = address;
	thread->last_identity = *slot = live_entry(site_id, thread->tag, size, address);

	struct heap_site *site = heap_change_site(heap, process, site_id);
	site->live_bytes += size;
	site->live_blocks++;
	site->allocs++;
	site->alloc_bytes += size;
	process->sizes[heap_size_class(size)] += HEAP_SAMPLED_UNIT;
	thread->small_tally += size + (UINT64_C(1) << HEAP_TALLY_BITS);
	process->ledger.small_bytes += size;
	heap->ledger.small_bytes += size;
	process->ledger.grown_at = heap->ledger.grown_at = heap->now;
}

/* Any block; one that is not known is ignored. */
static inline void heap_free_block(struct heap *heap, struct heap_process *process,
                                   struct heap_thread *thread, uint64_t address)
{
	uint64_t *slot = live_table_quick_slot(&process->small, address);
	uint64_t entry = likely(slot) ? *slot : 0;
	const struct heap_site *found = &heap->sites.items[live_site(entry)];

	/* A free slot leads to site 0, which has no owner. */
	if (unlikely((entry ^ address) % LIVE_PAGE_SIZE || found->owner != process->id || found->interval)) {
		heap_release(heap, process, thread, address);
		return;
	}
	*slot = 0;
	heap_before_decrease(heap, process);

	struct heap_site *site = heap_change_site(heap, process, live_site(entry));
	site->live_bytes -= live_size(entry);
	site->live_blocks--;
	site->temporary += (address == thread->last_address) & (entry == thread->last_identity);
	process->ledger.small_bytes -= live_size(entry);
	heap->ledger.small_bytes -= live_size(entry);
}
