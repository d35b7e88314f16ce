#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "suite.h"
#include "symbols/answer_cache.h"

static const struct symbol_frame frames[] = { { "inner", "/a.h", 3 }, { "outer", "", 0 } };
static char folder[32];
static struct answers stored, loaded;

static void set_up(void)
{
	snprintf(folder, sizeof(folder), "/tmp/ddmem-test-XXXXXX");
	ck_assert(mkdtemp(folder) && chdir(folder) == 0 && setenv("XDG_CACHE_HOME", folder, 1) == 0);
	answers_add(&stored, 0x1000, frames, 2);
	answers_add(&stored, 0x2000, NULL, 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static void tear_down(void)
{
	answers_free(&stored);
	answers_free(&loaded);
	nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

START_TEST(answers_come_back_for_their_own_build_id)
{
	answer_cache_store("ab12", &stored);
	answer_cache_load("ab13", &loaded);
	ck_assert_uint_eq(loaded.list.count, 0);
	answer_cache_load("ab12", &loaded);
	ck_assert_uint_eq(answers_find(&loaded, 0x2000)->frame_count, 0);
	ck_assert_ptr_null(answers_find(&loaded, 0x3000));

	const struct answer *answer = answers_find(&loaded, 0x1000);

	ck_assert_uint_eq(answer->frame_count, 2);
	for (size_t i = 0; i < 2; i++) {
		const struct symbol_frame *frame = &loaded.frames.items[answer->first_frame + i];

		ck_assert_str_eq(frame->function, frames[i].function);
		ck_assert_str_eq(frame->file, frames[i].file);
		ck_assert_uint_eq(frame->line, frames[i].line);
	}
}
END_TEST

START_TEST(any_cut_or_changed_byte_is_refused)
{
	size_t size;
	AUTO_FREE char *image = answers_encode(&stored, &size);

	for (size_t at = 0; at < size; at++) {
		char *changed = xmemdup(image, size);

		changed[at] ^= 1;
		answers_decode(&loaded, changed, size);
		ck_assert_uint_eq(loaded.list.count, 0);
		answers_decode(&loaded, xmemdup(image, at + 1), at);
		ck_assert_uint_eq(loaded.list.count, 0);
	}
}
END_TEST

START_TEST(a_folder_that_others_can_write_is_not_used)
{
	answer_cache_store("ab12", &stored);
	ck_assert_int_eq(chmod("ddmem", 0777), 0);
	answer_cache_load("ab12", &loaded);
	ck_assert_uint_eq(loaded.list.count, 0);
	answer_cache_store("cd34", &stored);
	ck_assert_int_ne(access("ddmem/cd34.names", F_OK), 0);
}
END_TEST

START_TEST(home_is_the_fallback)
{
	setenv("XDG_CACHE_HOME", "", 1);
	setenv("HOME", folder, 1);
	answer_cache_store("ab12", &stored);
	ck_assert_int_eq(access(".cache/ddmem/ab12.names", F_OK), 0);
}
END_TEST

static void plant(const char *path, off_t size, time_t written)
{
	AUTO_CLOSE int fd = creat(path, 0600);
	const struct timespec times[] = { { written, 0 }, { written, 0 } };

	ck_assert(ftruncate(fd, size) == 0 && futimens(fd, times) == 0);
}

START_TEST(the_oldest_files_make_room)
{
	ck_assert_int_eq(mkdir("ddmem", 0700), 0);
	plant("ddmem/unrelated", 1, 1000);
	plant("ddmem/02.names", ANSWER_CACHE_TOTAL_LIMIT / 2, 2000);
	plant("ddmem/01.names", ANSWER_CACHE_TOTAL_LIMIT / 2, 3000);
	answer_cache_store("ab12", &stored);
	ck_assert_int_ne(access("ddmem/02.names", F_OK), 0);
	ck_assert_int_eq(access("ddmem/01.names", F_OK), 0);
	ck_assert_int_eq(access("ddmem/ab12.names", F_OK), 0);
	ck_assert_int_eq(access("ddmem/unrelated", F_OK), 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, answers_come_back_for_their_own_build_id);
	tcase_add_test(tests, any_cut_or_changed_byte_is_refused);
	tcase_add_test(tests, a_folder_that_others_can_write_is_not_used);
	tcase_add_test(tests, home_is_the_fallback);
	tcase_add_test(tests, the_oldest_files_make_room);
}
