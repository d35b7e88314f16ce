#include "push/increment.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
	ALLOC_COLUMNS = 2,
	COLUMN_COUNT = 4
};

static const enum metric columns[COLUMN_COUNT] = { METRIC_ALLOCS, METRIC_ALLOC_BYTES, METRIC_LIVE_BLOCKS,
	                                           METRIC_LIVE_BYTES };

void tally_drop(struct tally *tally)
{
	index_map_free(&tally->numbers);
	VEC_FREE(&tally->sums);
}

static uint64_t mix(uint64_t hash, uint64_t more)
{
	return XXH3_64bits_withSeed(&more, sizeof(more), hash);
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
	return XXH3_64bits_withSeed(text, strlen(text), hash);
}

/* By node; to be freed. */
static uint64_t *hash_stacks(const struct profile *profile)
{
	AUTO_FREE uint64_t *places = xcalloc(profile->location_count + 1, sizeof(*places));
	uint64_t *stacks = xcalloc(profile->node_count + 1, sizeof(*stacks));

	for (size_t i = 0; i < profile->location_count; i++) {
		const struct profile_location *location = &profile->locations[i];

		places[i] = mix(location->kind, location->address);
		if (location->module != PROFILE_NONE)
			places[i] = mix_text(places[i], profile->modules[location->module].path);
	}
	for (size_t i = 1; i < profile->node_count; i++)
		stacks[i] = mix(stacks[profile->nodes[i].parent], places[profile->nodes[i].location]);
	return stacks;
}

/* Returns the number of its sum. */
static uint32_t tally_add(struct tally *tally, uint64_t key, const uint64_t *values)
{
	uint32_t number = index_map_get(&tally->numbers, key);

	if (!number) {
		VEC_EXTEND(&tally->sums, tally->sums.count + 1);
		number = (uint32_t)tally->sums.count;
		index_map_put(&tally->numbers, key, number);
	}
	for (size_t i = 0; i < ALLOC_COLUMNS; i++)
		tally->sums.items[number - 1].of[i] += values[i];
	return number - 1;
}

/* By the numbers of `now`; to be freed. */
static struct allocated *find_growth(const struct tally *before, const struct tally *now)
{
	struct allocated *growth = xmemdup(now->sums.items, now->sums.count * sizeof(*growth));

	for (size_t slot = 0; slot < now->numbers.capacity; slot++) {
		uint32_t number = now->numbers.slots[slot].value;
		uint32_t old = number ? index_map_get(&before->numbers, now->numbers.slots[slot].key) : 0;

		for (size_t i = 0; old && i < ALLOC_COLUMNS; i++)
			growth[number - 1].of[i] -=
				MIN(growth[number - 1].of[i], before->sums.items[old - 1].of[i]);
	}
	return growth;
}

struct pprof_export increment_since(const struct tally *accepted, const struct selection *selection,
                                    struct tally *now)
{
	const struct profile *profile = selection->profile;
	struct pprof_export export = pprof_export_of(selection, columns, COLUMN_COUNT);
	AUTO_FREE uint64_t *stacks = hash_stacks(profile);
	AUTO_FREE struct sums {
		uint32_t of_stack, of_program;
	} *by_site = xcalloc(profile->site_count + 1, sizeof(*by_site));

	export.for_store = true;
	*now = (struct tally){ 0 };
	VEC_EXTEND(&now->sums, 1);
	for (size_t i = 0; i < profile->site_count; i++) {
		const struct profile_site *site = &profile->sites[i];
		uint64_t key = mix(stacks[site->node], site->kind),
			 *values = export.values + i * COLUMN_COUNT;

		by_site[i].of_stack = tally_add(now, key, values);
		by_site[i].of_program =
			tally_add(now, mix_text(key, profile->processes[site->process].name), values);
	}

	/* The daemon may move old allocations to another program's name when it folds ended processes.
	 * The stack's own growth keeps those from being sent twice. */
	AUTO_FREE struct allocated *unsent = find_growth(accepted, now);
	for (size_t i = 0; i < profile->site_count; i++) {
		uint64_t *values = export.values + i * COLUMN_COUNT;
		uint64_t *of_stack = unsent[by_site[i].of_stack].of,
			 *of_program = unsent[by_site[i].of_program].of;

		for (size_t column = 0; column < ALLOC_COLUMNS; column++) {
			values[column] = MIN(of_stack[column], of_program[column]);
			of_stack[column] -= values[column];
			of_program[column] -= values[column];
		}
		if (profile->processes[profile->sites[i].process].end != END_RUNNING)
			memset(values + ALLOC_COLUMNS, 0, (COLUMN_COUNT - ALLOC_COLUMNS) * sizeof(*values));
	}
	return export;
}
