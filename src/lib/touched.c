#include "lib/touched.h"

#include <sys/auxv.h>
#include <sys/resource.h>

#include "lib/writer.h"

enum {
	COST_DIVISOR = 50,       /* measuring takes at most this share of the time ... */
	SAVED_UP_NS = 500000000, /* ... which can be saved up for this long */
	HUGE_BYTES = 4 << 20,    /* these have a budget of their own, which small ones cannot use up */
	WAKE_BYTES = 1 << 20,    /* after this much, the daemon should look without waiting for its timer */
	LEAST_WAKE_GAP_NS = 1000000,

	FEW_ALLOCATIONS = 64,
	NOTABLE_RESIDENT_KIB = 8 << 10,

	PAGES_PER_CALL = 512,
	FRACTION_ONE = 1024,
};

#define LARGEST_MEASURED (UINT64_C(16) << 30)

struct budget {
	_Atomic uint64_t paid_until_ns;
	_Atomic uint32_t last_fraction; /* stands in for a measurement that we cannot afford */
};

LARGE_TABLE struct large_blocks large_blocks;
static struct budget budgets[2];
static _Atomic uint64_t bytes_since_wake, last_wake_ns;

static void note_growth(size_t size)
{
	KEEP_ERRNO();

	large_blocks.unreleased += (int64_t)size;
	if (atomic_fetch_add(&bytes_since_wake, size) + size < WAKE_BYTES)
		return;

	uint64_t now = sys_now_ns();
	if (now - last_wake_ns < LEAST_WAKE_GAP_NS)
		return;
	last_wake_ns = now;
	bytes_since_wake = 0;
	session_wake_daemon();
}

/* In 32 bits, a pool's block would pass for the block that holds the pool. */
static bool fits_pointer(uint64_t address)
{
	return address == (uintptr_t)address;
}

void touched_watch_block(uint64_t address, size_t size)
{
	size_t slot = large_block_slot((uintptr_t)address);

	if (fits_pointer(address)) {
		large_blocks.sizes[slot] = size;
		large_blocks.addresses[slot] = (uintptr_t)address;
	}
	note_growth(size);
}

void touched_watch_mapping(size_t size)
{
	if (size >= WIRE_LARGE_BLOCK)
		note_growth(size);
}

/* False if the range has a hole, or the kernel will not say. */
static bool count_resident(uintptr_t address, size_t size, uint64_t *bytes)
{
	uintptr_t page = getauxval(AT_PAGESZ), end = address + size;
	uint8_t resident[PAGES_PER_CALL];

	*bytes = 0;
	for (uintptr_t at = address & -page; at < end;) {
		size_t pages = MIN((end - at + page - 1) / page, PAGES_PER_CALL);

		if (syscall(SYS_mincore, at, pages * page, resident) != 0)
			return false;
		for (size_t i = 0; i < pages; i++, at += page)
			if (resident[i] & 1)
				*bytes += MIN(at + page, end) - MAX(at, address);
	}
	return true;
}

static void measure(struct writer *writer, uintptr_t address, size_t size, bool is_mapping)
{
	KEEP_ERRNO();
	struct wire_touched touched = { .address = address, .size = size, .is_mapping = is_mapping };
	struct budget *budget = &budgets[size >= HUGE_BYTES];
	uint64_t start = sys_now_ns(), paid_until = budget->paid_until_ns;

	if (touched.size > LARGEST_MEASURED)
		return;
	if (paid_until > start) {
		touched.bytes = touched.size * budget->last_fraction / FRACTION_ONE;
	} else {
		bool is_known = count_resident(address, size, &touched.bytes);
		uint64_t earliest = start - MIN(start, SAVED_UP_NS);

		budget->paid_until_ns = MAX(paid_until, earliest) +
		                        MIN((sys_now_ns() - start) * COST_DIVISOR, 2 * (uint64_t)SAVED_UP_NS);
		if (!is_known)
			return;
		budget->last_fraction = (uint32_t)(touched.bytes * FRACTION_ONE / size);
	}
	writer_send(writer, WIRE_TOUCHED, &touched, sizeof(touched));
}

void touched_measure_block(struct writer *writer, uint64_t block)
{
	uintptr_t address = (uintptr_t)block, expected = address;
	size_t slot = large_block_slot(address), size = large_blocks.sizes[slot];

	if (!fits_pointer(block) || !is_large_block(address) ||
	    !atomic_compare_exchange_strong(&large_blocks.addresses[slot], &expected, 0))
		return;
	large_blocks.unreleased -= (int64_t)size;
	measure(writer, address, size, false);
}

/* What was mapped there is the daemon's knowledge, so `unreleased` stays as it is. */
void touched_measure_mapping(struct writer *writer, uintptr_t address, size_t size)
{
	if (size >= WIRE_LARGE_BLOCK)
		measure(writer, address, size, true);
}

/* Whether its resident memory is worth an account. The count comes first: it needs no system call, and
 * the kernel's figure can stem from the program before an exec. */
static bool has_grown_by_small_blocks(void)
{
	uint64_t made = 0;
	struct rusage usage;

	for (uint32_t ring = 0; ring < MIN(session.pool->owned_rings_used, OWNED_RINGS); ring++)
		made += session.pool->rings[ring].made;
	for (uint32_t ring = OWNED_RINGS;
	     ring < MIN(OWNED_RINGS + session.pool->spare_rings_used, RING_COUNT); ring++)
		made += session.pool->rings[ring].made;
	if (made < (self.is_sampling ? 1 : FEW_ALLOCATIONS))
		return false;
	return getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss >= NOTABLE_RESIDENT_KIB;
}

void touched_measure_rest(struct writer *writer)
{
	if (large_blocks.unreleased >= WIRE_LARGE_BLOCK || has_grown_by_small_blocks())
		writer_sync(writer, WIRE_SYNC_ENDING);
}
