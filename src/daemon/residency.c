#include "daemon/residency.h"

#include <errno.h>

#include "daemon/kernel_file.h"
#include "daemon/recording.h"

/* The bits of a pagemap entry: Documentation/admin-guide/mm/pagemap.rst. */
#define PAGE_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

enum {
	PAGES_PER_READ = 4096,
	MOST_READS = 1024, /* for one extent; of a larger one, evenly spaced parts stand for the rest */
	NOTICEABLE_BYTES = 128 << 10,
};

struct survey {
	struct heap *heap;
	struct heap_process *process;
	int pagemap;
	bool has_grown, has_shrunk, is_mapping;
};

void residency_init(struct residency *residency)
{
	*residency = (struct residency){ .statm = -1, .pagemap = -1 };
}

void residency_close(struct residency *residency)
{
	close_fd(&residency->statm);
	close_fd(&residency->pagemap);
}

/* False if the process is gone. */
static bool count_pages(int pagemap, uint64_t any_of, uint64_t start, uint64_t end, uint64_t *bytes)
{
	uint64_t page = (uint64_t)getpagesize(), entries[PAGES_PER_READ];
	uint64_t first = start / page, last = (end - 1) / page;
	uint64_t stride = (last - first) / PAGES_PER_READ / MOST_READS + 1;

	*bytes = 0;
	for (uint64_t at = first; at <= last; at += stride * PAGES_PER_READ) {
		size_t count = (size_t)MIN(last + 1 - at, PAGES_PER_READ), size = count * sizeof(*entries);

		if (pread(pagemap, entries, size, (off_t)(at * sizeof(*entries))) != (ssize_t)size)
			return false;
		for (size_t i = 0; i < count; i++)
			if (entries[i] & any_of)
				*bytes += stride *
				          (MIN((at + i + 1) * page, end) - MAX((at + i) * page, start));
	}
	return true;
}

bool residency_of_range(int pid, uint64_t start, uint64_t end, uint64_t *bytes)
{
	AUTO_CLOSE int pagemap = open_kernel_file("/proc/%d/pagemap", pid);

	return count_pages(pagemap, PAGE_PRESENT_OR_SWAPPED, start, end, bytes);
}

bool residency_of_own_pages(int pid, uint64_t start, uint64_t end, uint64_t *bytes)
{
	AUTO_CLOSE int pagemap = open_kernel_file("/proc/%d/pagemap", pid);

	return count_pages(pagemap, PAGE_EXCLUSIVE, start, end, bytes);
}

static void measure_extent(void *context, struct extent *extent)
{
	const struct survey *survey = context;
	uint64_t size = extent_size(extent), bytes = size;
	/* A program can give a mapping's pages back and keep it. */
	bool may_fall = survey->is_mapping && survey->has_shrunk && extent->touched;
	bool may_rise = (survey->has_grown || !extent->is_measured) && extent->touched < size;

	if (survey->heap->sites.items[extent->site].owner != survey->process->id ||
	    !(may_rise || (may_fall && size >= HEAP_LARGE_BLOCK)))
		return;

	uint64_t start = extent->start % WIRE_POOL_ADDRESS;
	if (survey->pagemap >= 0 &&
	    !count_pages(survey->pagemap, PAGE_PRESENT_OR_SWAPPED, start, start + size, &bytes))
		return;
	extent->is_measured = true;
	if (bytes > extent->touched || may_fall)
		heap_touch_extent(survey->heap, survey->process, extent, bytes);
}

static void open_files(struct recording *recording, struct residency *residency, int pid)
{
	residency->is_opened = true;
	residency->pagemap = open_kernel_file("/proc/%d/pagemap", pid);

	bool is_gone = residency->pagemap < 0 && errno == ESRCH;
	residency->statm = is_gone ? -1 : open_kernel_file("/proc/%d/statm", pid);
	if (residency->pagemap < 0 && resident_bytes(residency->statm))
		recording_note(
			recording,
			"The pages of some processes are closed to ddmem, so their large blocks count as wholly touched.");
}

static uint64_t read_resident(struct recording *recording, struct residency *residency, int pid)
{
	if (!residency->is_opened)
		open_files(recording, residency, pid);

	uint64_t resident = resident_bytes(residency->statm);
	int thread = resident ? 0 : later_thread(pid);
	if (!thread)
		return resident;
	residency_close(residency);
	open_files(recording, residency, thread);
	return resident_bytes(residency->statm);
}

bool residency_measure(struct recording *recording, struct image *image, bool is_last_chance)
{
	struct residency *residency = &image->life->residency;
	struct heap_process *process = image->memory;
	const uint64_t *asked = process->ledger.other_bytes[HEAP_ASKED];

	if (!asked[HEAP_BLOCKS] && !asked[HEAP_MAPPED])
		return false;

	uint64_t resident = read_resident(recording, residency, image->pid);
	struct survey survey = {
		.heap = &recording->heap,
		.process = process,
		.pagemap = residency->pagemap,
		.has_grown = is_last_chance || resident >= residency->resident + NOTICEABLE_BYTES,
		.has_shrunk = resident + NOTICEABLE_BYTES <= residency->resident,
	};
	if (!resident || !(survey.has_grown || survey.has_shrunk || residency->has_new_extents))
		return false;
	survey.has_grown |= survey.has_shrunk; /* one part may have grown by less than another shrank */
	if (survey.has_grown)
		residency->resident = resident;
	residency->has_new_extents = false;
	extent_set_each(&process->large, measure_extent, &survey);
	survey.is_mapping = true;
	extent_set_each(&process->mappings, measure_extent, &survey);
	return true;
}
