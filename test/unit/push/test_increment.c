#include "profile/sketch.h"
#include "push/increment.h"
#include "suite.h"

struct program {
	const char *name;
	uint64_t allocs;
};

/* Every program allocates from the same stack. Sets news[i] to what is sent for the ith. */
static void push_both(struct tally *accepted, struct program first, struct program second, uint64_t news[2])
{
	CLEANUP(profile_drop) struct profile *profile = sketch_new();
	struct tally now;

	for (uint32_t i = 0; i < 2; i++) {
		struct program program = i ? second : first;

		sketch_site(profile,
		            (struct profile_site){ .process = sketch_process(profile, i + 1, program.name),
		                                   .node = STACK(profile, { .address = 0x1000 }),
		                                   .allocs = program.allocs });
	}

	CLEANUP(selection_drop) struct selection *selection = selection_of_all(profile);
	CLEANUP(pprof_export_drop) struct pprof_export export = increment_since(accepted, selection, &now);
	news[0] = export.values[0];
	news[1] = export.values[export.column_count];
	tally_drop(accepted);
	*accepted = now;
}

START_TEST(growth_goes_to_its_program_and_folding_sends_nothing_twice)
{
	CLEANUP(tally_drop) struct tally accepted = { 0 };
	uint64_t news[2];

	push_both(&accepted, (struct program){ "a", 10 }, (struct program){ "b", 20 }, news);
	ck_assert(news[0] == 10 && news[1] == 20);
	push_both(&accepted, (struct program){ "b", 23 }, (struct program){ "a", 11 }, news);
	ck_assert(news[0] == 3 && news[1] == 1);
	push_both(&accepted, (struct program){ "b", 28 }, (struct program){ "(other programs)", 11 }, news);
	ck_assert(news[0] == 5 && news[1] == 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, growth_goes_to_its_program_and_folding_sends_nothing_twice);
}
