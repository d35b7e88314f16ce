#include "daemon/scribe.h"

#include <pthread.h>

#include "daemon/clock.h"
#include "daemon/control.h"
#include "daemon/naming.h"

struct scribe {
	pthread_t thread;
	struct naming naming; /* the thread's own */

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t has_work;
	struct code_news news;
	jit_reuses reuses;
	VEC(struct scribe_job) jobs;
	struct scribe_status status;
	bool is_stopping;
};

static int serve(const struct scribe_job *job, struct recipient *recipient, bool is_saved,
                 struct failure *failure)
{
	FILE *out = recipient->summary_fd >= 0 ? fdopen(recipient->summary_fd, "w") : NULL;

	if (out) {
		take_fd(&recipient->summary_fd);
		summary_print(out, job->profile, is_saved ? job->path : NULL, recipient->style);
		fclose(out);
	}
	return recipient->profile_fd >= 0 ? profile_write(job->profile, recipient->profile_fd, failure) : 0;
}

/* With a full path: whoever asked may be in another folder. */
static void reply(const struct recipient *recipient, const struct failure *failure, const char *path)
{
	AUTO_FREE char *full_path = path ? realpath(path, NULL) : NULL;
	const char *saved = full_path ? full_path : path ? path : "";

	control_send_reply(recipient->reply_fd, failure, recipient->still_running,
	                   failure ? failure->text : saved);
}

static int carry_out(struct scribe_job *job, struct failure *failure)
{
	int result = job->path ? profile_save(job->profile, job->path, failure) : 0;

	if (result == 0 && job->retired)
		unlink(job->retired);
	VEC_FOREACH(recipient, &job->recipients) {
		struct failure own = *failure;
		bool has_failed = serve(job, recipient, result == 0, &own) != 0 || result != 0;

		if (recipient->reply_fd >= 0)
			reply(recipient, has_failed ? &own : NULL, job->path);
		close_fd(&recipient->reply_fd);
		close_fd(&recipient->profile_fd);
		close_fd(&recipient->summary_fd);
	}
	return result;
}

/* Called with the lock, and returns with it. */
static void do_next_job(struct scribe *scribe)
{
	struct scribe_job job = scribe->jobs.items[0];
	struct failure failure = { "" };
	uint64_t start = monotonic_ns();

	VEC_REMOVE(&scribe->jobs, 0);
	pthread_mutex_unlock(&scribe->lock);
	naming_complete(&scribe->naming, job.profile);
	suppressions_apply(job.suppressions, job.profile);

	bool has_failed = carry_out(&job, &failure) != 0, has_path = job.path;
	profile_free(job.profile);
	free(job.path);
	free(job.retired);
	VEC_FREE(&job.recipients);

	pthread_mutex_lock(&scribe->lock);
	scribe->status.unfinished_jobs--;
	scribe->status.last_job_time = monotonic_ns() - start;
	scribe->status.failures += has_failed;
	if (has_path)
		scribe->status.last_failed = has_failed;
	if (has_failed)
		scribe->status.failure = failure;
}

/* Called with the lock, and returns with it. */
static void follow_jit_files(struct scribe *scribe)
{
	struct jit_naming *jit = &scribe->naming.jit;
	struct timespec due = { (time_t)(jit->next_poll / SECOND), (long)(jit->next_poll % SECOND) };

	if (monotonic_ns() < jit->next_poll) {
		pthread_cond_clockwait(&scribe->has_work, &scribe->lock, CLOCK_MONOTONIC, &due);
		return;
	}
	pthread_mutex_unlock(&scribe->lock);
	jit_naming_poll(&scribe->naming);
	pthread_mutex_lock(&scribe->lock);
}

/* Needs the lock. A job reads the JIT's files too, and so puts off the next poll. */
static void pass_on_reuses(struct scribe *scribe)
{
	VEC_FOREACH(reuse, &scribe->naming.jit.reuses)
		VEC_PUSH(&scribe->reuses, *reuse);
	scribe->naming.jit.reuses.count = 0;
}

static void *run(void *argument)
{
	struct scribe *scribe = argument;

	naming_init(&scribe->naming);
	pthread_mutex_lock(&scribe->lock);
	for (;;) {
		pass_on_reuses(scribe);
		if (scribe->jobs.count && !scribe->news.jit.count &&
		    scribe->jobs.items[0].profile->location_count <= scribe->naming.locations.count) {
			do_next_job(scribe);
		} else if (scribe->news.modules.count || scribe->news.locations.count ||
		           scribe->news.jit.count) {
			struct code_news news = scribe->news;

			scribe->news = (struct code_news){ 0 };
			pthread_mutex_unlock(&scribe->lock);
			naming_learn(&scribe->naming, &news);
			pthread_mutex_lock(&scribe->lock);
		} else if (scribe->is_stopping) {
			break;
		} else if (scribe->naming.jit.next_poll) {
			follow_jit_files(scribe);
		} else {
			pthread_cond_wait(&scribe->has_work, &scribe->lock);
		}
	}
	pthread_mutex_unlock(&scribe->lock);
	naming_free(&scribe->naming);
	return NULL;
}

struct scribe *scribe_start(void)
{
	struct scribe *scribe = xcalloc(1, sizeof(*scribe));

	pthread_mutex_init(&scribe->lock, NULL);
	pthread_cond_init(&scribe->has_work, NULL);
	if (pthread_create(&scribe->thread, NULL, run, scribe) != 0)
		out_of_memory();
	pthread_setname_np(scribe->thread, "ddmem-scribe");
	return scribe;
}

static void unlock_and_signal(struct scribe *scribe)
{
	pthread_mutex_unlock(&scribe->lock);
	pthread_cond_signal(&scribe->has_work);
}

void scribe_stop(struct scribe *scribe, struct scribe_status *last)
{
	pthread_mutex_lock(&scribe->lock);
	scribe->is_stopping = true;
	unlock_and_signal(scribe);
	pthread_join(scribe->thread, NULL);
	*last = scribe->status;
	code_news_free(&scribe->news);
	VEC_FREE(&scribe->reuses);
	VEC_FREE(&scribe->jobs);
	free(scribe);
}

void scribe_learn(struct scribe *scribe, struct code_news *news)
{
	if (!news->modules.count && !news->locations.count && !news->jit.count)
		return;
	pthread_mutex_lock(&scribe->lock);
	VEC_FOREACH(module, &news->modules)
		VEC_PUSH(&scribe->news.modules, *module);
	VEC_FOREACH(location, &news->locations)
		VEC_PUSH(&scribe->news.locations, *location);
	VEC_FOREACH(event, &news->jit)
		VEC_PUSH(&scribe->news.jit, *event);
	news->jit.count = 0;
	VEC_FOREACH(frame, &news->python_frames)
		VEC_PUSH(&scribe->news.python_frames, *frame);
	unlock_and_signal(scribe);
	news->modules.count = news->locations.count = news->python_frames.count = 0;
}

jit_reuses scribe_take_reuses(struct scribe *scribe)
{
	pthread_mutex_lock(&scribe->lock);
	jit_reuses reuses = scribe->reuses;
	scribe->reuses = (jit_reuses){ 0 };
	pthread_mutex_unlock(&scribe->lock);
	return reuses;
}

void scribe_submit(struct scribe *scribe, struct scribe_job job)
{
	pthread_mutex_lock(&scribe->lock);
	VEC_PUSH(&scribe->jobs, job);
	scribe->status.unfinished_jobs++;
	unlock_and_signal(scribe);
}

struct scribe_status scribe_status(struct scribe *scribe)
{
	pthread_mutex_lock(&scribe->lock);
	struct scribe_status status = scribe->status;
	pthread_mutex_unlock(&scribe->lock);
	return status;
}
