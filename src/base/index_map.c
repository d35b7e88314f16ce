#include "base/index_map.h"

#include "base/memory.h"

static struct index_map_slot *find_slot(const struct index_map *map, uint64_t key)
{
	size_t at = index_map_home(map, key);

	while (map->slots[at].value && map->slots[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->slots[at];
}

static void grow(struct index_map *map)
{
	struct index_map old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 16;
	map->slots = xcalloc(map->capacity, sizeof(*map->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].value)
			*find_slot(map, old.slots[i].key) = old.slots[i];
	free(old.slots);
}

void index_map_put(struct index_map *map, uint64_t key, uint32_t value)
{
	if (map->count >= map->capacity / 4 * 3)
		grow(map);

	struct index_map_slot *slot = find_slot(map, key);
	map->count += !slot->value;
	*slot = (struct index_map_slot){ key, value };
}

void index_map_remove(struct index_map *map, uint64_t key)
{
	if (!index_map_get(map, key))
		return;

	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(find_slot(map, key) - map->slots);

	/* Pull back each later slot whose search would now stop at the hole. */
	for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
		size_t home = index_map_home(map, map->slots[at].key);
		if (((at - home) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].value = 0;
	map->count--;
}

void index_map_free(struct index_map *map)
{
	free(map->slots);
	*map = (struct index_map){ 0 };
}
