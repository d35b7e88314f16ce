#include <stdint.h>

#include "base/arena.h"
#include "base/index_map.h"
#include "base/vec.h"
#include "suite.h"

static size_t below(size_t limit)
{
	return (size_t)lrand48() % limit;
}

/* Few keys keep the table small, so that runs of slots wrap around its end. */
START_TEST(index_map_agrees_with_an_array)
{
	size_t keys = (size_t)6 << _i, count = 0;
	AUTO_FREE uint32_t *model = xcalloc(keys, sizeof(*model));
	struct index_map map = { 0 };

	srand48(_i);
	for (int step = 0; step < 20000; step++) {
		size_t key = below(keys), probe = below(keys), shift = (size_t)_i * 6;

		count -= model[key] != 0;
		model[key] = below(3) ? (uint32_t)step + 1 : 0;
		count += model[key] != 0;
		if (model[key])
			index_map_put(&map, (uint64_t)key << shift, model[key]);
		else
			index_map_remove(&map, (uint64_t)key << shift);
		if (map.count != count || index_map_get(&map, (uint64_t)probe << shift) != model[probe])
			ck_abort_msg("differs at step %d", step);
	}
	index_map_free(&map);
	ck_assert_uint_eq(index_map_get(&map, 0), 0);
}
END_TEST

START_TEST(vec_agrees_with_an_array)
{
	int model[4000] = { 0 };
	size_t count = 0, seen = 0;
	VEC(int) vec = { 0 };

	srand48(_i);
	for (int step = 1; step <= 1000; step++) {
		size_t choice = below(4);

		if (choice == 0 && count) {
			size_t at = below(count);

			VEC_REMOVE(&vec, at);
			for (count--; at < count; at++)
				model[at] = model[at + 1];
			model[count] = 0;
		} else if (choice == 1) {
			size_t least = below(2) ? count + below(4) : count / 2;

			VEC_EXTEND(&vec, least);
			count = MAX(count, least);
		} else {
			VEC_PUSH(&vec, step);
			model[count++] = step;
		}
	}
	VEC_FOREACH(item, &vec)
		ck_assert_int_eq(*item, model[seen++]);
	ck_assert_uint_eq(seen, count);
	VEC_FREE(&vec);
	ck_assert_uint_eq(vec.count, 0);
}
END_TEST

START_TEST(vec_can_push_its_own_item_while_growing)
{
	VEC(long) vec = { 0 };

	VEC_PUSH(&vec, 7);
	for (int i = 0; i < 1000; i++)
		VEC_PUSH(&vec, vec.items[i] + 1);
	ck_assert_int_eq(vec.items[1000], 1007);
	VEC_FREE(&vec);
}
END_TEST

static size_t count_other_than(const unsigned char *block, size_t size, unsigned char value)
{
	size_t others = 0;

	for (size_t i = 0; i < size; i++)
		others += block[i] != value;
	return others;
}

START_TEST(arena_blocks_are_zeroed_aligned_and_apart)
{
	unsigned char *blocks[250];
	size_t sizes[250];
	struct arena arena = { 0 };

	srand48(_i);
	for (size_t i = 0; i < COUNT_OF(blocks); i++) {
		sizes[i] = below((size_t)1 << below(17));
		blocks[i] = arena_alloc(&arena, sizes[i], 1);
		ck_assert_uint_eq((uintptr_t)blocks[i] & 7, 0);
		ck_assert_uint_eq(count_other_than(blocks[i], sizes[i], 0), 0);
		memset(blocks[i], (int)i + 1, sizes[i]);
	}
	for (size_t i = 0; i < COUNT_OF(blocks); i++)
		ck_assert_uint_eq(count_other_than(blocks[i], sizes[i], (unsigned char)(i + 1)), 0);
	arena_free(&arena);
	ck_assert_str_eq(arena_strdup(&arena, "usable again"), "usable again");
	arena_free(&arena);
}
END_TEST

START_TEST(arena_refuses_a_size_that_overflows)
{
	struct arena arena = { 0 };

	arena_alloc(&arena, SIZE_MAX / 2 + 1, 2);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, index_map_agrees_with_an_array, 0, 9);
	tcase_add_loop_test(tests, vec_agrees_with_an_array, 0, 4);
	tcase_add_test(tests, vec_can_push_its_own_item_while_growing);
	tcase_add_loop_test(tests, arena_blocks_are_zeroed_aligned_and_apart, 0, 4);
	tcase_add_exit_test(tests, arena_refuses_a_size_that_overflows, 2);
}
