#include "base/text_table.h"

static uint64_t hash_text(const char *text)
{
	size_t left = strlen(text);
	uint64_t hash = left, word;

	for (; left >= sizeof(word); left -= sizeof(word), text += sizeof(word)) {
		memcpy(&word, text, sizeof(word));
		hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
		hash ^= hash >> 32;
	}
	word = 0;
	memcpy(&word, text, left);
	return (hash ^ word) * 0x9e3779b97f4a7c15u;
}

uint32_t text_table_intern(struct text_table *table, const char *text)
{
	uint64_t key = hash_text(text);

	/* Strings with one hash take the keys after it. */
	for (uint32_t found; (found = index_map_get(&table->by_hash, key)); key++)
		if (strcmp(table->texts.items[found - 1], text) == 0)
			return found - 1;
	VEC_PUSH(&table->texts, text);
	index_map_put(&table->by_hash, key, (uint32_t)table->texts.count);
	return (uint32_t)table->texts.count - 1;
}

void text_table_free(struct text_table *table)
{
	VEC_FREE(&table->texts);
	index_map_free(&table->by_hash);
}
