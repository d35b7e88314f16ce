/* The start and end of processes, and who gets a block whose owner has ended. */
#include "heap/accounts.h"

void heap_init(struct heap *heap, uint64_t seed)
{
	*heap = (struct heap){ .random = seed, .nobody.has_ended = true };
	VEC_PUSH(&heap->sites, (struct heap_site){ .changed_at = UINT64_MAX });
}

static void free_ledger(struct heap_ledger *ledger)
{
	for (int measure = 0; measure < HEAP_MEASURES; measure++)
		for (int kind = 0; kind < HEAP_KINDS; kind++)
			VEC_FREE(&ledger->peaks[measure][kind].saved);
}

static void free_contents(struct heap_process *process)
{
	free_ledger(&process->ledger);
	VEC_FREE(&process->sites);
	VEC_FREE(&process->children);
	index_map_free(&process->site_index);
}

void heap_free_process(struct heap_process *process)
{
	free_contents(process);
	free(process);
}

void heap_free(struct heap *heap)
{
	free_contents(&heap->nobody);
	free_ledger(&heap->ledger);
	VEC_FREE(&heap->sites);
	VEC_FREE(&heap->running);
	VEC_FREE(&heap->free_sites);
	VEC_FREE(&heap->intervals);
	VEC_FREE(&heap->pinned);
	gallery_free(&heap->gallery);
	moments_free(heap);
}

static struct heap_process *new_process(struct heap *heap)
{
	struct heap_process *process = xcalloc(1, sizeof(*process));

	process->id = ++heap->process_ids;
	process->started_at = heap->epoch;
	return process;
}

struct heap_process *heap_start_process(struct heap *heap, struct heap_process *parent)
{
	struct heap_process *process = new_process(heap);

	VEC_PUSH(&heap->running, process);
	if (!parent) {
		live_table_init(&process->small, &heap->table_bytes);
		return process;
	}
	live_table_clone(&process->small, &parent->small);
	extent_set_clone(&process->large, &parent->large);
	extent_set_clone(&process->mappings, &parent->mappings);
	process->parent = parent;
	process->is_forked = parent->has_forked = true;
	parent->era = ++heap->eras;
	process->era = ++heap->eras;
	VEC_PUSH(&parent->children, process);
	return process;
}

struct bequest {
	struct heap *heap;
	struct heap_process *from;
	VEC(struct heap_process *) heirs; /* oldest first */
};

static const struct heap_process *ancestor_of(const struct heap_process *process)
{
	while (process->parent)
		process = process->parent;
	return process;
}

static bool descends_from(const struct heap_process *process, const struct heap_process *ancestor)
{
	while (process && process != ancestor)
		process = process->parent;
	return process;
}

/* Only its descendants have what a process allocated. What it inherited, any relative may have. */
static void find_heirs(struct bequest *bequest)
{
	const struct heap_process *from = bequest->from,
				  *root = from->has_inherited ? ancestor_of(from) : from;

	if (!root->children.count)
		return;
	VEC_FOREACH(process, &bequest->heap->running)
		if (*process != from && descends_from(*process, root))
			VEC_PUSH(&bequest->heirs, *process);
}

static bool is_owned_by(const struct heap *heap, uint32_t site, const struct heap_process *process)
{
	return heap->sites.items[site].owner == process->id;
}

static uint32_t hand_over(struct bequest *bequest, struct heap_process *heir, uint32_t site, uint64_t size,
                          uint64_t touched)
{
	uint32_t heirs_site = site_for_bequest(bequest->heap, heir, site);
	uint64_t grown_at = bequest->heap->ledger.grown_at;

	account_remove(bequest->heap, bequest->from, site, size, touched);
	account_add(bequest->heap, heir, heirs_site, size, touched);
	bequest->heap->ledger.grown_at = grown_at;
	heir->has_inherited = true;
	return heirs_site;
}

static void bequeath_entry(void *context, uint64_t address, uint64_t entry)
{
	struct bequest *bequest = context;
	const struct heap *heap = bequest->heap;
	uint32_t site = live_site(entry), size = live_size(entry);

	if (!is_owned_by(heap, site, bequest->from))
		return;
	VEC_FOREACH(heir, &bequest->heirs) {
		uint64_t copy = live_table_get(&(*heir)->small, address);

		if (copy && live_tag(copy) == live_tag(entry) && live_size(copy) == size &&
		    heap->sites.items[live_site(copy)].node == heap->sites.items[site].node &&
		    !is_owned_by(heap, live_site(copy), *heir)) {
			copy = live_entry(hand_over(bequest, *heir, site, size, size), live_tag(entry), size,
			                  address);
			*live_table_make_slot(&(*heir)->small, address) = copy;
			return;
		}
	}
}

static void bequeath_block(void *context, struct extent *block)
{
	struct bequest *bequest = context;

	if (!is_owned_by(bequest->heap, block->site, bequest->from))
		return;
	VEC_FOREACH(heir, &bequest->heirs) {
		struct extent *copy = extent_set_first(&(*heir)->large, block->start, block->start + 1);

		if (copy && copy->serial == block->serial) {
			copy->touched = block->touched;
			copy->site =
				hand_over(bequest, *heir, block->site, extent_size(block), block->touched);
			return;
		}
	}
}

/* Each side may have unmapped other parts of a mapping, so this goes piece by piece. */
static void bequeath_mappings(struct bequest *bequest, struct heap_process *heir)
{
	struct heap_process *from = bequest->from;
	struct extent *own, *copy;

	for (uint64_t at = 0; (own = extent_set_first(&from->mappings, at, UINT64_MAX));) {
		at = MAX(at, own->start);
		copy = extent_set_first(&heir->mappings, at, own->end);
		if (!copy || !is_owned_by(bequest->heap, own->site, from)) {
			at = own->end;
			continue;
		}

		uint64_t start = MAX(own->start, copy->start);
		at = MIN(own->end, copy->end);
		if (!copy->site || copy->serial != own->serial)
			continue;
		mappings_split(bequest->heap, from, start);
		mappings_split(bequest->heap, from, at);
		mappings_split(bequest->heap, heir, start);
		mappings_split(bequest->heap, heir, at);
		own = extent_set_first(&from->mappings, start, at);
		copy = extent_set_first(&heir->mappings, start, at);
		copy->touched = own->touched;
		copy->site = hand_over(bequest, heir, own->site, extent_size(own), own->touched);
		own->site = 0;
	}
}

#define REMOVE_POINTER(vec, pointer)                                                                         \
	for (size_t i_ = (vec)->count; i_-- > 0;) {                                                          \
		if ((vec)->items[i_] == (pointer)) {                                                         \
			VEC_REMOVE(vec, i_);                                                                 \
			break;                                                                               \
		}                                                                                            \
	}

static void leave_family(struct heap_process *process)
{
	while (process->has_ended && !process->children.count && process->parent) {
		struct heap_process *parent = TAKE(process->parent);

		REMOVE_POINTER(&parent->children, process);
		process = parent;
	}
}

static void shrink_peaks(struct heap_ledger *ledger)
{
	for (int measure = 0; measure < HEAP_MEASURES; measure++) {
		for (int kind = 0; kind < HEAP_KINDS; kind++) {
			__auto_type saved = &ledger->peaks[measure][kind].saved;
			if (saved->capacity > saved->count)
				saved->items = xreallocarray(saved->items, saved->capacity = saved->count,
				                             VEC_ITEM_SIZE(saved));
		}
	}
}

void heap_end_process(struct heap *heap, struct heap_process *process)
{
	struct bequest bequest = { .heap = heap, .from = process };

	find_heirs(&bequest);
	if (bequest.heirs.count) {
		live_table_each(&process->small, bequeath_entry, &bequest);
		extent_set_each(&process->large, bequeath_block, &bequest);
		VEC_FOREACH(heir, &bequest.heirs)
			bequeath_mappings(&bequest, *heir);
	}
	if (!heap->is_closing)
		heap_survey_pages(heap, process, bequest.heirs.items, bequest.heirs.count, &heap->gallery);
	VEC_FREE(&bequest.heirs);
	account_close(heap, process);
	process->has_ended = true;
	REMOVE_POINTER(&heap->running, process);
	leave_family(process);
	live_table_free(&process->small);
	extent_set_free(&process->large);
	extent_set_free(&process->mappings);
	extent_set_free(&process->arenas);
	index_map_free(&process->site_index);
	shrink_peaks(&process->ledger);
	process->ended_at = heap->epoch;
}

bool heap_can_fold(const struct heap *heap, const struct heap_process *process)
{
	if (!process->has_ended || process->children.count)
		return false;
	for (int measure = 0; measure < HEAP_MEASURES; measure++) {
		for (int kind = 0; kind < HEAP_KINDS; kind++) {
			uint64_t epoch = heap->ledger.peaks[measure][kind].epoch;
			if (process->started_at < epoch && epoch <= process->ended_at)
				return false;
		}
	}
	return true;
}

struct heap_process *heap_new_aggregate(struct heap *heap)
{
	struct heap_process *aggregate = new_process(heap);

	aggregate->has_ended = true;
	return aggregate;
}

static void keep_larger_peak(struct heap *heap, struct heap_process *aggregate, struct heap_peak *kept,
                             struct heap_peak *other)
{
	struct heap_peak smaller = *kept;

	if (other->bytes <= kept->bytes)
		return;
	*kept = *other;
	*other = smaller;
	VEC_FOREACH(holding, &kept->saved)
		holding->site = site_like(heap, aggregate, holding->site);
}

void heap_fold(struct heap *heap, struct heap_process *process, struct heap_process *aggregate)
{
	for (int measure = 0; measure < HEAP_MEASURES; measure++)
		for (int kind = 0; kind < HEAP_KINDS; kind++)
			keep_larger_peak(heap, aggregate, &aggregate->ledger.peaks[measure][kind],
			                 &process->ledger.peaks[measure][kind]);
	moments_fold(heap, process, aggregate);
	pages_fold(heap, process, aggregate);
	for (int i = 0; i < HEAP_SIZE_CLASSES; i++)
		aggregate->sizes[i] += process->sizes[i];
	VEC_FOREACH(id, &process->sites) {
		uint32_t sum_id = site_like(heap, aggregate, *id);
		struct heap_site *site = &heap->sites.items[*id], *sum = &heap->sites.items[sum_id];

		sum->live_bytes += site->live_bytes;
		sum->live_blocks += site->live_blocks;
		sum->allocs += site->allocs;
		sum->alloc_bytes += site->alloc_bytes;
		sum->temporary += site->temporary;
		sum->untouched += site->untouched;
		*site = (struct heap_site){ 0 };
		VEC_PUSH(&heap->free_sites, *id);
	}
	heap_free_process(process);
}
