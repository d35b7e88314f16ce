#include "daemon/leaks/scan.h"

#include "daemon/kernel_file.h"
#include "daemon/leaks/emulator.h"
#include "daemon/leaks/roots.h"

static const char interrupted[] = "it ended, or stopped waiting for the daemon, before the scan was over";

struct scan {
	struct recording *recording;
	struct image *image;
	struct client *client;
	const struct leak_request *request;
	struct process_memory memory;
	struct block_graph graph;
};

static void scan_drop(struct scan *scan)
{
	process_memory_close(&scan->memory);
	block_graph_free(&scan->graph);
}

/* A block that was inherited, even from a parent that has ended, is for its allocator to report. */
static bool is_own(const void *context, uint32_t id)
{
	const struct scan *scan = context;
	const struct heap_site *site = &scan->recording->heap.sites.items[id];

	return site->owner == scan->image->memory->id && !site->is_bequeathed;
}

static bool has_own_blocks(const struct scan *scan)
{
	VEC_FOREACH(id, &scan->image->memory->sites) {
		const struct heap_site *site = &scan->recording->heap.sites.items[*id];

		if (site->class != SITE_MAPPED && site->live_blocks && is_own(scan, *id))
			return true;
	}
	return false;
}

/* A block that we do not know is never read, so all that hangs from it would look lost. */
static const char *why_blocks_are_unknown(const struct scan *scan)
{
	struct profile_coverage coverage = image_coverage(scan->image, false);
	const char *problem = image_problem(scan->image, scan->recording->heap.now);

	if (scan->recording->control->sample_interval || scan->image->is_sampled)
		return "it was sampled, and a scan must know every block";
	if (coverage.made != coverage.recorded || coverage.missed_frees)
		return "some of its allocations or frees were missed";
	return *problem ? problem : NULL;
}

static uint64_t seccomp_filters(int pid)
{
	char status[8192];
	uint64_t count = 0;

	read_kernel_file(status, sizeof(status), "/proc/%d/status", pid);
	if (!find_counter(status, "Seccomp_filters:", &count))
		find_counter(status, "Seccomp:", &count);
	return count;
}

static bool answer(const struct scan *scan, enum leak_state state)
{
	return atomic_compare_exchange_strong(&scan->client->pool->leak_scan.state,
	                                      &(uint32_t){ LEAK_WAITING }, state);
}

static void conclude(const struct scan *scan, const char *problem)
{
	struct leak_findings *findings = &scan->image->leaks;

	if (!answer(scan, LEAK_FINISHED) && !problem)
		problem = interrupted;
	if (problem)
		leak_findings_free(findings);
	findings->scans =
		(struct profile_leak_scans){ .done = !problem, .failed = !!problem, .problem = problem };
}

static void tally(const struct scan *scan)
{
	const struct heap_site *sites = scan->recording->heap.sites.items;
	const struct graph_block *blocks = scan->graph.blocks;

	for (uint32_t i = 0; i < scan->graph.count; i++) {
		uint32_t fate = blocks[i].fate;

		if (fate < FATE_UNKNOWN && is_own(scan, blocks[i].site))
			leak_findings_add(
				&scan->image->leaks,
				(struct lost_blocks){
					.node = sites[blocks[i].site].node,
					.lost_with = fate == i ? PROFILE_NONE : sites[blocks[fate].site].node,
					.bytes = blocks[i].size,
					.blocks = 1,
				});
	}
}

/* Returns the problem, or NULL. */
static const char *find_lost_blocks(struct scan *scan)
{
	block_graph_build(&scan->graph, scan->image->memory, &scan->memory);
	if (!reach_from_roots(&scan->graph, scan->image, scan->request))
		return interrupted;
	if (!block_graph_settle(&scan->graph, is_own, scan))
		return "its blocks hold over four billion pointers";
	if (scan->memory.is_gone)
		return interrupted;
	tally(scan);
	return NULL;
}

static void ask_for_help(const struct scan *scan, int tid, bool has_threads, bool is_open)
{
	/* A filter that we do not share may punish those system calls with death. */
	if ((has_threads || !is_open) && seccomp_filters(tid) > seccomp_filters(getpid())) {
		conclude(scan, "it has a seccomp filter of its own, which may forbid what a scan needs");
		return;
	}
	scan->client->pool->leak_scan.reader = is_open || scan->client->pid_namespace ? 0 : getpid();
	answer(scan, has_threads ? LEAK_ASK_AGAIN_STOPPED : LEAK_ASK_AGAIN);
}

void leak_scan_answer(struct recording *recording, struct image *image, const struct leak_request *request)
{
	CLEANUP(scan_drop)
	struct scan scan = { recording, image, image->life->client, request,
		             .memory = { .mem = -1, .pagemap = -1 } };
	const char *problem = why_blocks_are_unknown(&scan);
	int tid = 0;

	if (!(recording->control->flags & CONTROL_SCAN_LEAKS) || image->leaks.scans.done)
		return;
	if (problem || !has_own_blocks(&scan)) {
		conclude(&scan, problem);
		return;
	}

	size_t threads = count_running_threads(scan.client->pid, &tid);
	bool is_open = threads && process_memory_open(&scan.memory, recording, abi_of(request->machine), tid);
	bool is_emulated = is_open && emulator_runs(&scan.memory, tid);

	/* qemu-user has one thread of its own. Only libc can vouch that it is not the program's. */
	if (is_emulated && request->attempt == LEAK_NEVER_HAD_THREADS && threads == 2)
		threads = 1;

	bool is_still = threads == (size_t)request->stopped_count + 1;

	/* A thread that is gone by now may have published records after this request. So one more. */
	if (request->attempt == LEAK_MAY_HAVE_THREADS ||
	    (request->attempt == LEAK_NEVER_HAD_THREADS && !(is_open && is_still)))
		ask_for_help(&scan, tid, threads > 1, is_open);
	else if (scan.client->pool->leak_scan.state != LEAK_WAITING)
		conclude(&scan, interrupted);
	else if (!is_open)
		conclude(&scan, "the kernel does not let the daemon read its memory");
	else if (!is_still || request->attempt == LEAK_THREADS_NOT_STOPPED)
		conclude(&scan,
		         "its other threads could not be stopped, as under a debugger or without ptrace");
	else if (is_emulated && !emulator_see_through(&scan.memory, request->pool))
		conclude(&scan, "it runs under an emulator that hides its memory");
	else
		conclude(&scan, find_lost_blocks(&scan));
}
