#include "daemon/saving.h"

#include <inttypes.h>
#include <signal.h>

#include "daemon/capture.h"

#define SUFFIX ".ddmem"
#define CHECKPOINT_PERIOD (3 * SECOND)
#define PRESSURE_CHECK_PERIOD (20 * MILLISECOND)

enum {
	CHECKPOINT_COST_DIVISOR = 50, /* they take at most this share of the time ... */
	URGENT_COST_DIVISOR = 4,      /* ... or this, when the out-of-memory killer is near */
	URGENT_PERCENT = 70,          /* of the memory limit in use ... */
	URGENT_GROWTH_PERCENT = 2,    /* ... with this much of it added by the job since the last one */
	MOST_WAITING_JOBS = 4,
};

char *default_output_name(const char *program, long pid)
{
	const char *slash = strrchr(program, '/'), *base = slash ? slash + 1 : program;
	char *name = xasprintf("%.100s.%ld" SUFFIX, *base ? base : "program", pid);

	/* So that the name can be typed, and is no option. */
	for (char *at = name; *at; at++)
		if ((unsigned char)*at <= ' ' || *at == 0x7f || (at == name && (*at == '-' || *at == '.')))
			*at = '_';
	return name;
}

void saving_start(struct saving *saving, const struct daemon_config *config, struct recording *recording,
                  const struct cgroup *cgroup)
{
	*saving = (struct saving){
		.config = config,
		.recording = recording,
		.cgroup = cgroup,
		.scribe = scribe_start(),
		.output = config->output ? xstrdup(config->output) : NULL,
		.snapshot_threshold = config->snapshot_above,
	};
}

int saving_stop(struct saving *saving, struct failure *failure)
{
	struct scribe_status last;

	scribe_stop(saving->scribe, &last);
	free(saving->output);
	*failure = last.failure;
	return last.last_failed ? -1 : 0;
}

static bool knows_output(struct saving *saving)
{
	const struct image *first =
		saving->recording->images.count ? saving->recording->images.items[0] : NULL;

	if (!saving->output && first && first->arguments.size)
		saving->output = default_output_name(first->arguments.text, first->pid);
	return saving->output;
}

static bool has_killed_process(const struct profile *profile)
{
	for (size_t i = 0; i < profile->process_count; i++) {
		const struct profile_process *process = &profile->processes[i];
		if ((process->end == END_KILLED && process->status == SIGKILL) || process->end == END_UNKNOWN)
			return true;
	}
	return false;
}

static void describe_job(const struct saving *saving, struct profile *profile)
{
	char *const *command = saving->config->command;
	struct image ending = { .end = END_RUNNING };

	while (command && command[profile->command_count])
		profile->command_count++;
	profile->command = (const char **)command;
	if (saving->has_job_ended)
		image_set_ending(&ending, saving->job_status);
	profile->command_end = ending.end;
	profile->command_status = ending.status;
	profile->oom_killed = has_killed_process(profile) && cgroup_saw_oom_kill(saving->cgroup);
}

void saving_submit(struct saving *saving, enum profile_state state, bool to_output, struct scribe_job job)
{
	uint64_t start = monotonic_ns();

	/* Each waiting job holds a whole profile. */
	while (scribe_status(saving->scribe).unfinished_jobs >= MOST_WAITING_JOBS) {
		usleep(1000);
		recording_beat(saving->recording, clock_now(&saving->recording->clock));
	}
	scribe_learn(saving->scribe, &saving->recording->code.news);
	if (state != PROFILE_CHECKPOINT)
		resident_watch_sweep(saving->recording);
	job.profile = capture_profile(saving->recording, state);
	describe_job(saving, job.profile);
	job.suppressions = &saving->config->suppressions;
	if (to_output && knows_output(saving))
		job.path = xstrdup(saving->output);
	scribe_submit(saving->scribe, job);
	saving->capture_time = monotonic_ns() - start;
}

static char *snapshot_name(const struct saving *saving, uint64_t number)
{
	size_t length = strlen(saving->output), suffix = strlen(SUFFIX);

	if (length > suffix && strcmp(saving->output + length - suffix, SUFFIX) == 0)
		length -= suffix;
	return xasprintf("%.*s.%04" PRIu64 SUFFIX, (int)length, saving->output, number);
}

void saving_take_snapshot(struct saving *saving)
{
	if (!knows_output(saving))
		return;

	struct scribe_job job = { .path = snapshot_name(saving, ++saving->snapshots) };
	if (saving->snapshots > saving->config->snapshots_kept)
		job.retired = snapshot_name(saving, saving->snapshots - saving->config->snapshots_kept);
	saving_submit(saving, PROFILE_SNAPSHOT, false, job);
}

static uint64_t highest_bytes(const struct heap *heap, enum heap_measure measure)
{
	return MAX(heap->ledger.peaks[measure][HEAP_BOTH].bytes,
	           heap_ledger_bytes(&heap->ledger, measure, HEAP_BOTH));
}

static bool is_snapshot_due(struct saving *saving, bool is_scribe_idle)
{
	uint64_t now = saving->recording->clock.time, every = saving->config->snapshot_every;
	uint64_t highest = highest_bytes(&saving->recording->heap, HEAP_ASKED);

	if (saving->snapshot_threshold && highest > saving->snapshot_threshold) {
		saving->snapshot_threshold = highest + highest / 4;
		return true;
	}
	if (!every || now - saving->snapshot_time < every || !is_scribe_idle)
		return false;
	saving->snapshot_time = now - now % every;
	return true;
}

/* Page cache keeps many groups near their limit for good, so the job itself must have grown too. */
static bool is_memory_running_out(struct saving *saving)
{
	uint64_t now = saving->recording->clock.time, percent = saving->cgroup->limit / 100;

	if (now - saving->pressure_check_time < PRESSURE_CHECK_PERIOD ||
	    highest_bytes(&saving->recording->heap, HEAP_TOUCHED) <
	            saving->checkpoint_bytes + URGENT_GROWTH_PERCENT * percent)
		return false;
	saving->pressure_check_time = now;
	return cgroup_usage(saving->cgroup) >= URGENT_PERCENT * percent;
}

static bool is_checkpoint_due(struct saving *saving, uint64_t cost)
{
	uint64_t age = saving->recording->clock.time - saving->checkpoint_time;

	if (!saving->has_changed || !saving->config->has_checkpoints)
		return false;
	return age >= MAX(CHECKPOINT_PERIOD, cost * CHECKPOINT_COST_DIVISOR) ||
	       (age >= cost * URGENT_COST_DIVISOR && is_memory_running_out(saving));
}

void saving_tick(struct saving *saving)
{
	struct scribe_status status = scribe_status(saving->scribe);
	jit_reuses reuses = scribe_take_reuses(saving->scribe);

	jit_space_note_reuses(saving->recording, &reuses);
	scribe_learn(saving->scribe, &saving->recording->code.news);
	if (status.failures > saving->failures_told) {
		if (!saving->failures_told) {
			recording_note(saving->recording, "A checkpoint or snapshot was not saved: %s.",
			               status.failure.text);
			complain("%s; the last good profile stays", status.failure.text);
		}
		saving->failures_told = status.failures;
	}
	if (is_snapshot_due(saving, !status.unfinished_jobs))
		saving_take_snapshot(saving);
	if (!status.unfinished_jobs &&
	    is_checkpoint_due(saving, saving->capture_time + status.last_job_time)) {
		saving_submit(saving, PROFILE_CHECKPOINT, true, (struct scribe_job){ 0 });
		saving->has_changed = false;
		saving->checkpoint_time = saving->recording->clock.time;
		saving->checkpoint_bytes = highest_bytes(&saving->recording->heap, HEAP_TOUCHED);
	}
}
