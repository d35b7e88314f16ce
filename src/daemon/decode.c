/* The worker's inner loop: the short records, and the framing of the long ones. */
#include "daemon/decode.h"

#include "heap/small_blocks.h"

static_assert((int)WIRE_LARGE_BLOCK == (int)HEAP_LARGE_BLOCK &&
                      (int)WIRE_ALWAYS_SAMPLED == (int)HEAP_ALWAYS_SAMPLED,
              "the library and the heap must agree");

/* A stamp from the future is a scribble, and must not hold the ring up for ever. */
static inline uint64_t stamp_of(const struct recording *recording, uint64_t word)
{
	uint64_t stamp = word >> WIRE_KIND_BITS;

	return likely(stamp <= recording->latest_stamp) ? stamp : recording->clock.stamp;
}

void decode_leading_stamp(const struct recording *recording, struct reader *reader)
{
	uint64_t word = reader->words[reader->position & reader->mask];

	if ((word & WIRE_KIND_MASK) == WIRE_STAMP) {
		reader->stamp = stamp_of(recording, word);
		reader->position++;
	}
}

/* In words, with its header; 0 if it does not fit where it is. */
static uint32_t long_record_length(const struct reader *reader, uint32_t position, uint64_t header)
{
	uint64_t to_wrap = reader->mask + 1 - (position & reader->mask);
	uint64_t length =
		wire_long_type(header) == WIRE_PADDING ? to_wrap : 1 + (wire_long_bytes(header) + 7) / 8;

	return length <= to_wrap && length <= reader->end - position ? (uint32_t)length : 0;
}

static __attribute__((noinline)) bool decode_long(struct recording *recording, struct reader *reader,
                                                  uint64_t header)
{
	const volatile uint64_t *payload = &reader->words[reader->position & reader->mask] + 1;
	uint32_t length = long_record_length(reader, reader->position, header);
	struct long_record record;

	if (!length || wire_long_type(header) >= WIRE_TYPE_COUNT ||
	    wire_long_bytes(header) > sizeof(record.words) - 8)
		return false;
	reader->position += length;
	if (wire_long_type(header) == WIRE_PADDING)
		return true;
	record.type = wire_long_type(header);
	record.size = (size_t)wire_long_bytes(header);
	for (uint32_t i = 0; i < length - 1; i++)
		record.words[i] = payload[i];
	((char *)record.words)[record.size] = '\0';
	return apply_long_record(recording, reader, &record);
}

/* For a stack's first block, and for sampled ones. */
static __attribute__((noinline)) bool decode_alloc(struct recording *recording, struct reader *reader,
                                                   uint64_t address, uint64_t details)
{
	struct heap_process *process = reader->client->image->memory;

	if (!slot_is_defined(reader, (uint32_t)details) || details >> 32 >= WIRE_LARGE_BLOCK)
		return false;

	struct stack_slot *slot = &reader->slots.items[(uint32_t)details];
	if (reader->sample_interval || recording->heap.least_interval) {
		heap_alloc(&recording->heap, process, &reader->thread, slot->node_plus_1 - 1, address,
		           details >> 32, reader->sample_interval);
	} else {
		slot->small_site = heap_small_site(&recording->heap, process, slot->node_plus_1 - 1);
		heap_alloc_small(&recording->heap, process, &reader->thread, slot->small_site, address,
		                 (uint32_t)(details >> 32));
	}
	return true;
}

/* Up to `stop`, or a record beyond it. */
static inline enum decode_result decode_stretch(struct recording *recording, struct reader *reader,
                                                uint32_t stop, uint64_t bound)
{
	struct heap *heap = &recording->heap;
	struct heap_process *process = reader->client->image->memory;
	struct heap_thread *thread = &reader->thread;
	const volatile uint64_t *words = reader->words;
	uint32_t position = reader->position, mask = reader->mask, recorded = 0;
	enum decode_result result = DECODE_DRAINED;

	while (likely((int32_t)(stop - position) > 0)) {
		uint64_t word = words[position++ & mask], address = word >> WIRE_KIND_BITS;
		unsigned kind = word & WIRE_KIND_MASK;

		if (kind == WIRE_FREE) {
			heap_free_block(heap, process, thread, address);
		} else if (kind == WIRE_ALLOC || unlikely(kind == WIRE_REALLOC_END)) {
			uint64_t details = words[position++ & mask];
			uint32_t slot = (uint32_t)details, site = 0;

			if (unlikely(kind == WIRE_REALLOC_END))
				heap_realloc_freed(heap, process, thread);
			if (likely(slot < reader->slots.count && details >> 32 < WIRE_LARGE_BLOCK))
				site = reader->slots.items[slot].small_site;
			if (likely(site)) {
				heap_alloc_small(heap, process, thread, site, address,
				                 (uint32_t)(details >> 32));
			} else if (!decode_alloc(recording, reader, address, details)) {
				result = DECODE_NONSENSE;
				break;
			}
			recorded++;
		} else if (kind == WIRE_STAMP) {
			reader->stamp = stamp_of(recording, word);
			if (reader->stamp > bound) {
				result = DECODE_LATER;
				break;
			}
			heap->now = clock_time_of(&recording->clock, reader->stamp);
		} else if (kind == WIRE_REALLOC_BEGIN) {
			heap_realloc_begin(heap, process, thread, address);
		} else {
			reader->position = position - 1;
			reader->client->recorded += recorded;
			recorded = 0;
			if (kind != WIRE_LONG || !decode_long(recording, reader, word))
				return DECODE_NONSENSE;
			position = reader->position;
		}
	}
	reader->position = position;
	reader->client->recorded += recorded;
	return (int32_t)(reader->end - position) < 0 ? DECODE_NONSENSE : result;
}

enum decode_result decode_until(struct recording *recording, struct reader *reader, uint64_t bound)
{
	enum decode_result result = DECODE_DRAINED;
	uint32_t stretch = (reader->mask + 1) / 4;

	reader_load_thread(reader, reader->client->image->memory);
	while (result == DECODE_DRAINED && reader->position != reader->end) {
		/* A writer with a full ring gets room again while we go on. */
		if (reader->position - reader->released >= stretch)
			reader_release(reader);
		result = decode_stretch(recording, reader,
		                        reader->released + MIN(stretch, reader->end - reader->released),
		                        bound);
	}
	reader_store_thread(reader);
	return result;
}

bool decode_finds_reaped(const struct reader *reader, int pid)
{
	for (uint32_t position = reader->position, length = 1;
	     length && (int32_t)(reader->end - position) > 0; position += length) {
		uint64_t word = reader->words[position & reader->mask];
		unsigned kind = word & WIRE_KIND_MASK;

		length = kind == WIRE_ALLOC || kind == WIRE_REALLOC_END ? 2 : 1;
		if (kind != WIRE_LONG)
			continue;
		length = long_record_length(reader, position, word);

		uint64_t payload = reader->words[(position + 1) & reader->mask];
		struct wire_ending ending;
		memcpy(&ending, &payload, sizeof(ending));
		if (length == 2 && wire_long_type(word) == WIRE_REAPED && ending.pid == pid)
			return true;
	}
	return false;
}
