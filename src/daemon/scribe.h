/* scribe.h - the thread that does what is slow: it names locations while the job runs, and writes profiles.
 *
 * Threading: called by the worker only. Jobs are done in order. */
#pragma once

#include "daemon/code_map.h"
#include "report/summary.h"
#include "report/suppressions.h"

/* Someone who waits on a control connection. The scribe closes both descriptors. */
struct recipient {
	int reply_fd;   /* or -1 */
	int profile_fd; /* gets a copy of the profile; or -1 */
	int summary_fd; /* or -1 */
	struct summary_style style;
	uint32_t still_running;
};

/* The scribe takes over all that is in it. */
struct scribe_job {
	struct profile *profile;
	const struct suppressions *suppressions; /* borrowed */
	char *path;                              /* where to save it; or NULL */
	char *retired;                           /* an old snapshot, to delete if that worked; or NULL */
	VEC(struct recipient) recipients;
};

struct scribe_status {
	size_t unfinished_jobs;
	uint64_t last_job_time; /* without finding symbols, which is done only once */
	uint64_t failures;
	bool last_failed;
	struct failure failure; /* the latest */
};

struct scribe *scribe_start(void);

/* Finishes every job first. */
void scribe_stop(struct scribe *scribe, struct scribe_status *last);

/* Empties *news. A profile's locations must be handed over before it is. */
void scribe_learn(struct scribe *scribe, struct code_news *news);

/* The JIT addresses that it has found reused since the last call. To be freed. */
jit_reuses scribe_take_reuses(struct scribe *scribe);

void scribe_submit(struct scribe *scribe, struct scribe_job job);
struct scribe_status scribe_status(struct scribe *scribe);
