#include "push/delivery.h"

#include <inttypes.h>
#include <poll.h>

#define SECOND UINT64_C(1000000000)

enum {
	/* By default Pyroscope refuses over 16,000 samples, or 4 MiB before compression. */
	MOST_STACKS = 12000,
	LARGEST_PROFILE = 4000 * 1000,
	ATTEMPTS = 3,
	FIRST_PAUSE_MS = 250,
	PAUSE_FACTOR = 4,
};

/* To be freed. */
static char *encode(struct pprof_export *export, size_t *size)
{
	for (export->most_stacks = MOST_STACKS;; export->most_stacks /= 2) {
		AUTO_FREE char *bytes = NULL;
		FILE *out = open_memstream(&bytes, size);

		if (!out)
			out_of_memory();
		size_t plain_size = pprof_write(out, export);
		if (fclose(out))
			out_of_memory();
		if (plain_size <= LARGEST_PROFILE || export->most_stacks == 1)
			return TAKE(bytes);
	}
}

static bool send_with_retries(struct pyroscope *server, const struct push_body *body, int stop_fd,
                              struct failure *failure)
{
	struct pollfd stop = { .fd = stop_fd, .events = POLLIN };

	for (int attempt = 1, pause = FIRST_PAUSE_MS;; attempt++, pause *= PAUSE_FACTOR) {
		enum push_outcome outcome = pyroscope_send(server, body, failure);

		if (outcome != PUSH_TRY_AGAIN || attempt == ATTEMPTS || poll(&stop, 1, pause) > 0)
			return outcome == PUSH_ACCEPTED;
	}
}

static void tell_outcome(struct delivery *delivery, bool is_accepted, const struct failure *failure)
{
	const char *name = pyroscope_name(delivery->server);
	uint64_t failures = delivery->failures;

	delivery->failures = is_accepted ? 0 : failures + 1;
	if (is_accepted && failures)
		complain("pushing to %s works again, after %" PRIu64 " failed", name, failures);
	/* Only the 1st, 2nd, 4th, 8th ... in a row, so that a long outage does not fill the log. */
	if (!is_accepted && !(failures & (failures + 1)))
		complain("cannot push to %s (%" PRIu64 " in a row): %s", name, failures + 1, failure->text);
}

bool deliver(struct delivery *delivery, const struct profile *profile, int stop_fd)
{
	CLEANUP(selection_drop) struct selection *selection = selection_of_all(profile);
	CLEANUP(tally_drop) struct tally now;
	CLEANUP(pprof_export_drop)
	struct pprof_export export = increment_since(&delivery->accepted, selection, &now);
	struct failure failure;

	/* Not from the last accepted push: the server refuses what is dated far back. */
	export.start_epoch_time += delivery->previous_time;
	export.duration -= MIN(export.duration, delivery->previous_time);
	delivery->previous_time = profile->duration;

	struct push_body body = { .from = export.start_epoch_time / SECOND,
		                  .until = (export.start_epoch_time + export.duration) / SECOND };
	AUTO_FREE char *bytes = encode(&export, &body.size);
	body.bytes = bytes;

	bool is_accepted = send_with_retries(delivery->server, &body, stop_fd, &failure);
	tell_outcome(delivery, is_accepted, &failure);
	if (is_accepted) {
		struct tally old = delivery->accepted;
		delivery->accepted = now;
		now = old;
	}
	return is_accepted;
}

void delivery_drop(struct delivery *delivery)
{
	pyroscope_drop(&delivery->server);
	tally_drop(&delivery->accepted);
}
