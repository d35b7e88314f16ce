#include "daemon/resident_watch.h"

#include "daemon/kernel_file.h"
#include "daemon/resident_account.h"

#define LOOK_PERIOD (20 * MILLISECOND) /* and a younger process is left alone */
#define SAVED_UP_TIME (500 * MILLISECOND)
#define LONGEST_SWEEP (250 * MILLISECOND)

/* Writing to an inherited page makes a copy, which no resident size shows. */
#define FORKED_PERIOD SECOND

/* The kernel walks every page, and rings fill meanwhile. */
#define LARGEST_MEASURED (UINT64_C(64) << 30)

enum {
	COST_DIVISOR = 50,
	CHANGE_DIVISOR = 32, /* less than this part of the resident size is no change */
};

static bool is_measurable(const struct client *client)
{
	return client->image && !client->is_gone && !client->is_dropped;
}

static uint64_t live_bytes(const struct image *image)
{
	return heap_ledger_bytes(&image->memory->ledger, HEAP_TOUCHED, HEAP_BOTH);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

static uint64_t change_since_account(const struct image *image, uint64_t size)
{
	const struct resident_history *history = image->resident;

	return history ? MAX(distance(size, history->size), distance(live_bytes(image), history->live))
	               : size;
}

/* Live memory counts twice. Else the moment after a program has freed everything could pass for its peak. */
static uint64_t height(const struct profile_resident *account)
{
	return resident_total(account) + account->bytes[RESIDENT_HEAP] + account->bytes[RESIDENT_MAPPED];
}

static void remember(struct resident_history *history, struct profile_resident account, uint64_t time)
{
	account.time = time;
	history->at[RESIDENT_LATEST] = account;
	if (height(&account) >= height(&history->at[RESIDENT_NEAR_PEAK]))
		history->at[RESIDENT_NEAR_PEAK] = account;
}

/* False if it runs, and the sum lacks it. */
static bool measure(struct recording *recording, struct image *image, struct resident_sum *sum)
{
	uint64_t size = resident_bytes_of(image->pid);
	struct profile_resident account;

	if (!size || size > LARGEST_MEASURED)
		return !size;
	if (!image->resident)
		image->resident = xcalloc(1, sizeof(*image->resident));
	residency_measure(recording, image, false);
	image->resident->size = size;
	image->resident->live = live_bytes(image);
	recording->resident.largest_process = MAX(recording->resident.largest_process, size);
	if (resident_account(recording, image, &account, sum))
		remember(image->resident, account, recording->clock.time);
	recording_beat(recording, clock_now(&recording->clock));
	return true;
}

static void measure_alone(struct recording *recording, struct image *image)
{
	CLEANUP(resident_sum_drop) struct resident_sum unused = { 0 };

	measure(recording, image, &unused);
}

void resident_watch_sweep(struct recording *recording)
{
	CLEANUP(resident_sum_drop) struct resident_sum sum = { 0 };
	uint64_t start = recording->resident.swept_at = clock_now(&recording->clock);
	bool is_whole = true;

	VEC_FOREACH(client, &recording->clients) {
		if (clock_now(&recording->clock) - start > LONGEST_SWEEP)
			return;
		if (is_measurable(*client))
			is_whole &= measure(recording, (*client)->image, &sum);
	}
	if (is_whole && sum.objects.count)
		remember(&recording->resident.tree, resident_sum_result(&sum), recording->clock.time);
}

static void pay(struct recording *recording, uint64_t start)
{
	uint64_t *paid_until = &recording->resident.paid_until;

	*paid_until = MAX(*paid_until, start - MIN(start, SAVED_UP_TIME)) +
	              recording_price_of_look(recording, start) * COST_DIVISOR;
}

/* The recording starts with a full allowance. */
static bool can_afford(const struct recording *recording)
{
	return recording->resident.paid_until <= MAX(recording->clock.time, SAVED_UP_TIME);
}

static void measure_what_changed(struct recording *recording)
{
	struct image *most_changed = NULL;
	uint64_t sizes = 0, changes = 0, largest_change = 0, now = recording->clock.time;
	bool has_forks = false;

	VEC_FOREACH(client, &recording->clients) {
		struct image *image = (*client)->image;

		if (!is_measurable(*client) || image->start_time + LOOK_PERIOD > now)
			continue;

		uint64_t size = resident_bytes_of(image->pid),
			 change = size ? change_since_account(image, size) : 0;
		sizes += size;
		changes += change;
		has_forks |= image->is_forked;
		if (change > MAX(size / CHANGE_DIVISOR, largest_change)) {
			most_changed = image;
			largest_change = change;
		}
	}
	if (changes > sizes / CHANGE_DIVISOR ||
	    (has_forks && recording->resident.swept_at + FORKED_PERIOD < now))
		resident_watch_sweep(recording);
	else if (most_changed)
		measure_alone(recording, most_changed);
}

void resident_watch_tick(struct recording *recording)
{
	if (recording->clock.time - recording->resident.looked_at < LOOK_PERIOD || !can_afford(recording))
		return;

	uint64_t start = clock_now(&recording->clock);
	recording->resident.looked_at = recording->clock.time;
	measure_what_changed(recording);
	pay(recording, start);
}

void resident_watch_ending(struct recording *recording, struct image *image)
{
	uint64_t start = clock_now(&recording->clock), size = resident_bytes_of(image->pid);
	uint64_t largest = recording->resident.largest_process;
	bool is_mere_copy =
		image->is_forked && !image->resident && live_bytes(image) <= size / CHANGE_DIVISOR;

	if (is_mere_copy || change_since_account(image, size) <= size / CHANGE_DIVISOR)
		return;
	/* Beyond the allowance, only a process that may be the largest of all is worth the wait. */
	if (can_afford(recording) || recording->clients.count == 1)
		resident_watch_sweep(recording);
	else if (size > largest + largest / CHANGE_DIVISOR ||
	         (image->resident && size >= largest - largest / CHANGE_DIVISOR))
		measure_alone(recording, image);
	pay(recording, start);
}

void resident_history_copy(struct profile *profile, const struct resident_history *history, uint32_t process)
{
	if (!history || !resident_total(&history->at[RESIDENT_LATEST]))
		return;
	for (enum resident_moment moment = 0; moment < RESIDENT_MOMENT_COUNT; moment++) {
		struct profile_resident *copy = &profile->residents[profile->resident_count++];

		*copy = history->at[moment];
		copy->process = process;
		copy->moment = moment;
	}
}
