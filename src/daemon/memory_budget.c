#include "daemon/memory_budget.h"

#include <malloc.h>

#include "base/units.h"
#include "daemon/kernel_file.h"
#include "daemon/process_tree.h"

#define CHECK_PERIOD (20 * MILLISECOND)

enum {
	FIRST_STEP_PERCENT = 70, /* the rest is for writing a profile */
	NEXT_STEP_PERCENT = 3,
	LEAST_INTERVAL = 16 << 10,
	BUDGET_PER_SAMPLE = 4096, /* a sample takes far less, which leaves room to grow */
	PROCESSES_KEPT = 100,
};

void memory_budget_init(struct memory_budget *budget, uint64_t bytes)
{
	*budget = (struct memory_budget){
		.bytes = bytes,
		.next_step = bytes / 100 * FIRST_STEP_PERCENT,
		.statm = open_kernel_file("/proc/self/statm"),
	};
}

void memory_budget_close(struct memory_budget *budget)
{
	close_fd(&budget->statm);
}

static void sample_more_coarsely(const struct memory_budget *budget, struct recording *recording)
{
	uint64_t old = recording->control->sample_interval, interval = MAX(4 * old, LEAST_INTERVAL);
	uint64_t held = heap_ledger_bytes(&recording->heap.ledger, HEAP_ASKED, HEAP_BLOCKS);

	while (interval < LONGEST_INTERVAL && held / interval > budget->bytes / BUDGET_PER_SAMPLE)
		interval *= 2;
	interval = MIN(interval, LONGEST_INTERVAL);
	if (!recording->heap.least_interval)
		recording_note(
			recording,
			"At %s the daemon neared its budget of %s (--max-memory), and went over to %s.",
			format_duration(recording->clock.time).text, format_bytes(budget->bytes).text,
			old ? "coarser sampling" : "sampling");
	if (!old)
		recording->sampled_since = recording->clock.time;
	recording->control->sample_interval = interval;
	heap_thin(&recording->heap, (uint32_t)interval);
	VEC_FOREACH(client, &recording->clients)
		VEC_FOREACH(reader, &(*client)->readers)
			reader_forget_sites(*reader);
}

static bool is_over(const struct memory_budget *budget, uint64_t margin)
{
	return resident_bytes(budget->statm) + margin >= budget->next_step;
}

void memory_budget_enforce(struct memory_budget *budget, struct recording *recording)
{
	uint64_t percent = budget->bytes / 100;

	if (recording->clock.time - budget->checked_at < CHECK_PERIOD &&
	    recording->heap.table_bytes < budget->checked_table_bytes + percent)
		return;
	budget->checked_at = recording->clock.time;
	budget->checked_table_bytes = recording->heap.table_bytes;
	if (!is_over(budget, 0))
		return;

	/* First what changes no total. */
	tree_fold(recording, PROCESSES_KEPT);
	malloc_trim(0);
	if (!is_over(budget, NEXT_STEP_PERCENT * percent))
		return;
	sample_more_coarsely(budget, recording);
	malloc_trim(0);
	budget->checked_table_bytes = recording->heap.table_bytes;
	budget->next_step =
		MAX(budget->next_step, resident_bytes(budget->statm) + NEXT_STEP_PERCENT * percent);
}
