/* Which thread writes which ring. */
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "lib/sampler.h"
#include "lib/writer.h"

enum {
	/* Most threads allocate little. They stay on the spares, which are warm already. */
	BORROWINGS_BEFORE_OWNING = 64,
	BORROW_PAUSE_US = 500,
	BORROW_TIMEOUT_MS = 2 * STALL_TIMEOUT_MS,
	/* glibc keeps the values of the first keys in the thread itself; a later one would allocate. */
	KEYS_WITHOUT_ALLOCATION = 32,
	/* One to spare, for a thread that we first meet inside a destructor. */
	EXIT_ROUNDS = PTHREAD_DESTRUCTOR_ITERATIONS - 1,
};

/* One mapping serves a process that has one thread. */
struct first_mapping {
	struct wiped_on_fork process;
	struct writer writer;
};

struct writer_copy {
	struct writer_copy *next;
	unsigned ring;
	struct writer writer;
};

static struct first_mapping *first;
static struct writer *_Atomic writers[RING_COUNT]; /* mapped on first use; kept, but wiped, by a fork */
static pthread_key_t exit_key;
static _Atomic bool has_exit_key;
static _Atomic bool borrowing_timed_out;

static void *map_wiped(size_t size)
{
	void *memory = sys_map_zeroed(size);

	if (memory)
		sys_advise(memory, size, MADV_WIPEONFORK);
	return memory;
}

struct wiped_on_fork *writers_reset(void)
{
	if (!first)
		first = map_wiped(sizeof(*first));
	if (!first)
		return NULL;
	if (!writers[0])
		writers[0] = &first->writer;
	return &first->process;
}

void writers_warm_up(void)
{
	struct stack_memory *stack = &first->writer.stack;

	touch_for_writing(first);
	touch_for_writing(stack->entries);
	touch_for_writing(stack->slot_hashes);
	walk_warm_up(&stack->walk);
}

void writers_wipe(void)
{
	memset(first, 0, sizeof(*first));
	for (unsigned ring = 1; ring < RING_COUNT; ring++)
		if (writers[ring])
			memset(writers[ring], 0, sizeof(struct writer));
}

static bool is_inside_hook(void)
{
	return self.borrowed || (self.owned && !self.writer);
}

static bool is_in_use_here(const struct writer *writer, unsigned ring)
{
	if (writer == self.owned)
		return !self.writer;
	return wiped->ring_taken[ring] && writer->thread_serial == self.identity.serial;
}

void writers_copy_interrupted(void)
{
	KEEP_ERRNO();

	for (unsigned ring = 0; is_inside_hook() && ring < RING_COUNT; ring++) {
		if (!writers[ring] || !is_in_use_here(writers[ring], ring))
			continue;

		struct writer_copy *copy =
			sys_map(sizeof(*copy), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
		if (!copy)
			return;
		memcpy(&copy->writer, writers[ring], sizeof(struct writer));
		copy->ring = ring;
		copy->next = self.interrupted;
		self.interrupted = copy;
	}
}

void writers_drop_copies(void)
{
	for (struct writer_copy *copy; (copy = self.interrupted);) {
		self.interrupted = copy->next;
		sys_unmap(copy, sizeof(*copy));
	}
}

void writers_orphan_interrupted(void)
{
	static _Atomic uint32_t idle_baton;

	if (self.interrupted)
		sys_fill_hole(session.pool, ring_offset(RING_COUNT));
	for (const struct writer_copy *copy = self.interrupted; copy; copy = copy->next) {
		struct writer *writer = atomic_exchange(&writers[copy->ring], NULL);

		if (!writer)
			continue;
		memcpy(writer, &copy->writer, sizeof(*writer));
		writer->is_orphan = true;
		writer->limit = NULL;
		writer->baton = &idle_baton;
		if (copy->ring == 0)
			first = NULL;
	}
	writers_drop_copies();
}

void writers_halt(void)
{
	for (unsigned ring = 0; ring < RING_COUNT; ring++)
		if (writers[ring])
			__atomic_store_n(&writers[ring]->limit, NULL, __ATOMIC_RELAXED);
}

static void raise_to(_Atomic uint32_t *mark, uint32_t least)
{
	for (uint32_t now = *mark; now < least && !atomic_compare_exchange_weak(mark, &now, least);)
		continue;
}

static void attach(struct writer *writer, unsigned ring)
{
	writer->header = &session.pool->rings[ring];
	writer->baton = &session.common->baton;
	writer->key = (session.client_id * RING_COUNT + ring) << 1 | 1;
	writer->words = (uint64_t *)((char *)session.pool + ring_offset(ring));
	writer->word_count = ring_words(ring);
	writer->ring = ring;
	writer->cursor = writer->limit = writer->words;
	writer->position_bias = (uint32_t)((uintptr_t)writer->words / sizeof(uint64_t));
	if (ring < OWNED_RINGS)
		raise_to(&session.pool->owned_rings_used, ring + 1);
	else
		raise_to(&session.pool->spare_rings_used, ring - OWNED_RINGS + 1);
}

static void give_back(unsigned ring)
{
	/* Release: pairs with the exchange in take_any(), by the ring's next writer. */
	atomic_store_explicit(&wiped->ring_taken[ring], false, memory_order_release);
}

static struct writer *take_any(unsigned from, unsigned to)
{
	for (unsigned ring = from; ring < to; ring++) {
		if (atomic_load_explicit(&wiped->ring_taken[ring], memory_order_relaxed) ||
		    atomic_exchange_explicit(&wiped->ring_taken[ring], true, memory_order_acquire))
			continue;
		if (!writers[ring])
			writers[ring] = map_wiped(sizeof(struct writer));
		if (!writers[ring]) {
			give_back(ring);
			return NULL;
		}
		if (!writers[ring]->words)
			attach(writers[ring], ring);
		return writers[ring];
	}
	return NULL;
}

static struct writer *borrow(void)
{
	/* Inside a signal handler, the ring that we would wait for may be the one that we interrupted. */
	bool may_wait = !self.borrowed && !self.owned && !borrowing_timed_out;
	struct writer *writer;

	self.borrowed++;
	for (uint32_t since = 0; !(writer = take_any(OWNED_RINGS, RING_COUNT));
	     sys_sleep_us(BORROW_PAUSE_US)) {
		since = since ? since : sys_now_ms();
		if (may_wait && sys_now_ms() - since > BORROW_TIMEOUT_MS)
			borrowing_timed_out = true;
		if (!may_wait || borrowing_timed_out || !session_is_worth_waiting(since)) {
			self.borrowed--;
			return NULL;
		}
	}
	if (borrowing_timed_out)
		borrowing_timed_out = false;
	return writer;
}

static void on_thread_exit(void *round)
{
	/* Our key comes first, and the destructors of the others still allocate and free. */
	if ((uintptr_t)round < EXIT_ROUNDS) {
		pthread_setspecific(exit_key, (char *)round + 1);
		return;
	}

	struct writer *writer = writer_acquire(LOST_OTHER);
	self.has_exited = true;
	if (!writer)
		return;
	if (writer == self.owned) {
		self.borrowed++;
		self.owned = NULL;
	}
	writer_release(writer);
}

void writers_watch_thread_exits(void)
{
	if (pthread_key_create(&exit_key, on_thread_exit) == 0 && exit_key < KEYS_WITHOUT_ALLOCATION)
		has_exit_key = true;
}

/* For a new thread, and for the one that survives a fork. */
static void enrol_thread(void)
{
	self.writer = self.owned = NULL;
	self.borrowed = self.borrowings = 0;
	self.identity.serial = ++wiped->thread_serials;
	self.identity.tid = (uint32_t)syscall(SYS_gettid);
	syscall(SYS_prctl, PR_GET_NAME, self.identity.name, 0L, 0L, 0L);
	self.client_id = session.client_id;
	if (has_exit_key && self.identity.serial > 1)
		pthread_setspecific(exit_key, (void *)1);
}

static struct writer *choose_writer(void)
{
	if (self.client_id != session.client_id)
		enrol_thread();

	struct writer *writer = self.writer;
	if (writer && writer->is_orphan) /* a fast path put it back in the place of our own */
		writer = self.writer = self.owned;
	if (writer) {
		writer_take_own();
		return writer;
	}

	bool is_first_thread = self.identity.serial == 1;
	bool may_own = !self.owned && !self.borrowed && !self.has_exited;
	if (may_own && (is_first_thread || ++self.borrowings % BORROWINGS_BEFORE_OWNING == 0)) {
		sampler_join();
		self.borrowed++; /* so that a signal handler does not take a ring for this thread too */
		self.owned = writer = take_any(0, OWNED_RINGS);
		self.borrowed--;
	}
	return writer ? writer : borrow();
}

struct writer *writer_acquire(enum pool_loss loss)
{
	KEEP_ERRNO();
	/* The connecting thread writes the process's first records. */
	bool is_introducing = self.is_connecting && loss == LOST_OTHER && !session.is_over && session.pool &&
	                      session_is_own_process();
	struct writer *writer = is_introducing || session_is_ready() ? choose_writer() : NULL;

	if (writer && writer->thread_serial != self.identity.serial) {
		stack_forget(&writer->stack);
		if (writer_send(writer, WIRE_THREAD, &self.identity, sizeof(self.identity))) {
			writer->thread_serial = self.identity.serial;
		} else {
			writer_release(writer);
			writer = NULL;
		}
	}
	if (writer)
		return writer;

	bool is_reentry = self.is_connecting || is_inside_hook();
	session_count_loss(loss == LOST_ALLOCS_STALLED && is_reentry ? LOST_ALLOCS_REENTRY : loss);
	return NULL;
}

void writer_release(struct writer *writer)
{
	if (writer == self.owned) {
		/* A ring that does not know its thread must not be written by the fast paths. */
		if (writer->thread_serial != self.identity.serial)
			writer->limit = writer->cursor;
		writer_return_own(writer);
	} else if (!writer->is_orphan) {
		/* Each time: libc frees for a thread after its last destructor, and the daemon meets it anew.
		 */
		if (self.has_exited) {
			writer_send(writer, WIRE_THREAD_END, NULL, 0);
			writer->thread_serial = 0;
		}
		give_back(writer->ring);
		self.borrowed--;
	}
}
