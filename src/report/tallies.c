/* Allocations by size and by thread name, as text and JSON. Of the filters, only those on processes apply. */
#include "base/text_table.h"
#include "report/compare/json_values.h"
#include "report/history.h"

enum {
	CLASSES = 64,
	FIRST_CLASS = 3, /* 0 to 8 */
	BAR_WIDTH = 40,
	THREADS_SHOWN = 20,
};

/* Class i ends at 2^i bytes. */
struct histogram {
	uint64_t allocs[CLASSES];
	uint64_t total, most;
	int first, last; /* that are in use; last < first if none is */
};

static struct histogram histogram_of(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	struct histogram histogram = { .first = CLASSES - 1 };

	for (size_t i = 0; i < profile->size_class_count; i++) {
		const struct profile_size_class *row = &profile->size_classes[i];
		int power = 63 - __builtin_clzll(row->largest | 1 << FIRST_CLASS);

		if (!selection->has_process[row->process] || !row->allocs)
			continue;
		histogram.allocs[power] += row->allocs;
		histogram.total += row->allocs;
		histogram.most = MAX(histogram.most, histogram.allocs[power]);
		histogram.first = MIN(histogram.first, power);
		histogram.last = MAX(histogram.last, power);
	}
	return histogram;
}

static uint64_t smallest_in(int power)
{
	return power == FIRST_CLASS ? 0 : (UINT64_C(1) << power) / 2 + 1;
}

static void print_bar(struct screen *screen, uint64_t value, uint64_t most)
{
	int width = value ? MAX((int)((double)value / (double)MAX(most, value) * BAR_WIDTH), 1) : 0;
	char bar[BAR_WIDTH];

	memset(bar, '#', sizeof(bar));
	if (width)
		screen_put(screen, TONE_FAINT, "  %.*s", width, bar);
}

void print_sizes(struct screen *screen, const struct selection *selection)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	struct histogram histogram = histogram_of(selection);

	screen_label(screen, TONE_LABEL, "Sizes");
	screen_put(screen, TONE_STRONG, "%s",
	           format_recorded(selection->profile, METRIC_ALLOCS, histogram.total).text);
	screen_sentence(screen, TONE_PLAIN, " allocation%s over the whole run", plural_s(histogram.total));
	screen_end_line(screen);
	if (!histogram.total)
		return;
	screen_put(screen, TONE_FAINT, "%11s %14s share", "up to", "allocs");
	screen_end_line(screen);
	for (int power = histogram.first; power <= histogram.last; power++) {
		uint64_t allocs = histogram.allocs[power];

		screen_put(screen, TONE_PLAIN, "%7d %-3s", 1 << power % 10, units[power / 10]);
		screen_put(screen, TONE_STRONG, " %14s", format_count(allocs).text);
		screen_put(screen, TONE_PLAIN, " %5s", format_share(allocs, histogram.total).text);
		print_bar(screen, allocs, histogram.most);
		screen_end_line(screen);
	}
	screen_end_line(screen);
}

json_t *sizes_json(const struct selection *selection)
{
	struct histogram histogram = histogram_of(selection);
	json_t *list = json_array();

	for (int power = FIRST_CLASS; power < CLASSES; power++)
		if (histogram.allocs[power])
			json_array_append_new(list, json_pack("{so so so}", "from",
			                                      json_of_count(smallest_in(power)), "to",
			                                      json_of_count(UINT64_C(1) << power), "allocs",
			                                      json_of_count(histogram.allocs[power])));
	return list;
}

struct thread_rows {
	VEC(struct profile_thread_group) list; /* one for each program and name; the most bytes first */
	struct profile_thread_group total;
	bool has_several_programs;
};

static void add_group(struct profile_thread_group *sum, const struct profile_thread_group *group)
{
	sum->threads += group->threads;
	sum->allocs += group->allocs;
	sum->alloc_bytes += group->alloc_bytes;
}

static int compare_rows(const void *left, const void *right)
{
	const struct profile_thread_group *a = left, *b = right;

	if (a->alloc_bytes != b->alloc_bytes)
		return a->alloc_bytes < b->alloc_bytes ? 1 : -1;
	return a->process != b->process ? (a->process > b->process) - (a->process < b->process)
	                                : strcmp(a->name, b->name);
}

static struct thread_rows thread_rows_of(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	CLEANUP(text_table_free) struct text_table programs = { 0 }, names = { 0 };
	CLEANUP(index_map_free) struct index_map numbers = { 0 };
	struct thread_rows rows = { 0 };

	VEC_RESERVE(&rows.list, 1);
	for (size_t i = 0; i < profile->thread_group_count; i++) {
		const struct profile_thread_group *group = &profile->thread_groups[i];

		if (!selection->has_process[group->process])
			continue;

		uint64_t key = (uint64_t)text_table_intern(&programs, profile->processes[group->process].name)
		                       << 32 |
		               text_table_intern(&names, group->name);
		if (index_map_get(&numbers, key)) {
			add_group(&rows.list.items[index_map_get(&numbers, key) - 1], group);
		} else {
			VEC_PUSH(&rows.list, *group);
			index_map_put(&numbers, key, (uint32_t)rows.list.count);
		}
		add_group(&rows.total, group);
	}
	rows.has_several_programs = programs.texts.count > 1;
	qsort(rows.list.items, rows.list.count, sizeof(*rows.list.items), compare_rows);
	return rows;
}

static void print_thread_figures(struct screen *screen, const struct profile_thread_group *row,
                                 uint64_t total)
{
	screen_put(screen, TONE_STRONG, "%11s", format_bytes(row->alloc_bytes).text);
	screen_put(screen, TONE_PLAIN, " %5s %14s %8s  ", format_share(row->alloc_bytes, total).text,
	           format_count(row->allocs).text, format_count(row->threads).text);
}

void print_threads(struct screen *screen, const struct selection *selection, const struct view *view)
{
	struct thread_rows rows = thread_rows_of(selection);
	struct profile_thread_group rest = { 0 };
	size_t shown = MIN(rows.list.count, view->top ? view->top : THREADS_SHOWN);

	screen_label(screen, TONE_LABEL, "Threads");
	screen_put(screen, TONE_STRONG, "%s",
	           format_recorded(selection->profile, METRIC_ALLOC_BYTES, rows.total.alloc_bytes).text);
	screen_sentence(screen, TONE_PLAIN, " allocated over the whole run, by %s thread%s",
	                format_count(rows.total.threads).text, plural_s(rows.total.threads));
	screen_end_line(screen);
	if (!shown) {
		VEC_FREE(&rows.list);
		return;
	}
	screen_put(screen, TONE_FAINT, "%11s share %14s %8s  name", "size", "allocs", "threads");
	screen_end_line(screen);
	VEC_FOREACH(row, &rows.list) {
		if (row >= rows.list.items + shown) {
			add_group(&rest, row);
			continue;
		}
		print_thread_figures(screen, row, rows.total.alloc_bytes);
		screen_put(screen, TONE_STRONG, "%s", *row->name ? row->name : "[no name]");
		if (rows.has_several_programs &&
		    strcmp(row->name, selection->profile->processes[row->process].name) != 0)
			screen_put(screen, TONE_FAINT, " in %s",
			           selection->profile->processes[row->process].name);
		screen_end_line(screen);
	}
	if (shown < rows.list.count) {
		print_thread_figures(screen, &rest, rows.total.alloc_bytes);
		screen_sentence(screen, TONE_FAINT, "%s more", format_count(rows.list.count - shown).text);
	}
	screen_end_line(screen);
	VEC_FREE(&rows.list);
}

json_t *threads_json(const struct selection *selection)
{
	struct thread_rows rows = thread_rows_of(selection);
	json_t *list = json_array();

	VEC_FOREACH(row, &rows.list)
		json_array_append_new(
			list,
			json_pack("{so so so so so}", "name", json_of_text(row->name), "program",
		                  json_of_text(selection->profile->processes[row->process].name), "threads",
		                  json_of_count(row->threads), "allocs", json_of_count(row->allocs),
		                  "alloc-bytes", json_of_count(row->alloc_bytes)));
	VEC_FREE(&rows.list);
	return list;
}
