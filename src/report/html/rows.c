/* A row is a group of the text report's table. A page keeps the largest rows by each metric. */
#include <inttypes.h>

#include "report/html/details.h"
#include "report/ranking.h"
#include "report/stack_tree.h"

enum {
	NODES_PER_ROW = 100, /* of the scope's budget, for each metric */
	FEWEST_ROWS = 6,
	MOST_ROWS = 150,
	DEEPEST_STACK = 128,
};

struct site_row {
	uint32_t group, stack;
};

struct callsite {
	struct place *blamed, *named_caller;
	uint32_t row; /* in the scope at hand, counting from 1 */
};

struct cell {
	uint64_t value, stack_value;
	uint32_t stack; /* the one with most of the value */
};

struct row {
	uint32_t group;
	bool kept;
	struct cell cells[METRIC_COUNT];
};

struct rows {
	struct scopes *scopes;
	struct frames *frames;
	struct stack_tree stacks;
	struct site_row *by_site;
	uint64_t *stack_values; /* all 0 between metrics */
	VEC(struct callsite) groups;
	VEC(struct row) list;
};

struct rows *rows_new(struct scopes *scopes, struct frames *frames)
{
	const struct selection *selection = scopes->selection;
	CLEANUP(index_map_free) struct index_map numbers = { 0 };
	struct rows *rows = xcalloc(1, sizeof(*rows));

	rows->scopes = scopes;
	rows->frames = frames;
	rows->stacks = stack_tree_start(selection, DETAIL_LINE);
	rows->by_site = xcalloc(selection->profile->site_count + 1, sizeof(*rows->by_site));
	VEC_FOREACH(site, &scopes->sites) {
		struct blame blame = blame_of(selection, &selection->profile->sites[*site], GROUP_BY_LINE);
		uint32_t number = index_map_get(&numbers, blame.key);

		if (!number) {
			VEC_PUSH(&rows->groups, (struct callsite){ blame.frame.place, blame.named.place, 0 });
			number = (uint32_t)rows->groups.count;
			index_map_put(&numbers, blame.key, number);
		}
		rows->by_site[*site] =
			(struct site_row){ number - 1, stack_tree_add(&rows->stacks, blame.frame) };
	}
	rows->stack_values = xcalloc(rows->stacks.stacks.count, sizeof(*rows->stack_values));
	return rows;
}

void rows_drop(struct rows **pointer)
{
	struct rows *rows = TAKE(*pointer);

	if (!rows)
		return;
	stack_tree_drop(&rows->stacks);
	free(rows->by_site);
	free(rows->stack_values);
	VEC_FREE(&rows->groups);
	VEC_FREE(&rows->list);
	free(rows);
}

static void fill_column(struct rows *rows, const struct scope *scope, enum metric metric)
{
	scope_gather(rows->scopes, scope, metric);
	VEC_FOREACH(sample, &rows->scopes->gathered) {
		struct site_row site = rows->by_site[sample->site];
		struct callsite *group = &rows->groups.items[site.group];

		if (!group->row) {
			VEC_PUSH(&rows->list, (struct row){ .group = site.group });
			group->row = (uint32_t)rows->list.count;
		}

		struct cell *cell = &rows->list.items[group->row - 1].cells[metric];
		cell->value += sample->value;
		rows->stack_values[site.stack] += sample->value;
		if (rows->stack_values[site.stack] > cell->stack_value) {
			cell->stack_value = rows->stack_values[site.stack];
			cell->stack = site.stack;
		}
	}
	VEC_FOREACH(sample, &rows->scopes->gathered)
		rows->stack_values[rows->by_site[sample->site].stack] = 0;
}

static int compare_cells(const void *left, const void *right)
{
	const struct cell *a = *(struct cell *const *)left, *b = *(struct cell *const *)right;

	if (a->value != b->value)
		return a->value < b->value ? 1 : -1;
	return (a > b) - (a < b);
}

static void keep_largest(struct rows *rows, enum metric metric, size_t most)
{
	VEC(struct cell *) cells = { 0 };

	VEC_FOREACH(row, &rows->list)
		if (row->cells[metric].value)
			VEC_PUSH(&cells, &row->cells[metric]);
	if (cells.count > most)
		qsort((void *)cells.items, cells.count, sizeof(struct cell *), compare_cells);
	for (size_t i = 0; i < MIN(cells.count, most); i++)
		rows->list.items[((char *)cells.items[i] - (char *)rows->list.items) / sizeof(struct row)]
			.kept = true;
	VEC_FREE(&cells);
}

/* The callers of the row's frame, innermost first. A 0 ends a stack that goes on. */
static void print_stack(FILE *out, struct rows *rows, uint32_t stack)
{
	const struct merged_stack *stacks = rows->stacks.stacks.items;
	size_t depth = 0;

	fputc('[', out);
	for (stack = stacks[stack].caller; stack && depth < DEEPEST_STACK; stack = stacks[stack].caller)
		fprintf(out, "%s%" PRIu32, depth++ ? "," : "",
		        frames_add(rows->frames, stacks[stack].place, DETAIL_LINE));
	fputs(stack ? ",0]" : "]", out);
}

static void print_row(FILE *out, struct rows *rows, const struct row *row)
{
	const struct callsite *group = &rows->groups.items[row->group];
	uint32_t frame = frames_add(rows->frames, group->blamed, DETAIL_LINE), stacks[METRIC_COUNT];
	uint32_t under = frames_add(rows->frames, group->named_caller, DETAIL_LINE);
	size_t stack_count = 0;

	frames_want_source(rows->frames, under ? under : frame);
	fprintf(out, "{\"frame\":%" PRIu32 ",\"under\":%" PRIu32 ",\"function\":%" PRIu32 ",\"cells\":[",
	        frame, under, frames_add(rows->frames, group->blamed, DETAIL_FUNCTION));
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		const struct cell *cell = &row->cells[metric];
		size_t stack = 0;

		if (!rows->scopes->values[metric])
			continue;
		while (stack < stack_count && stacks[stack] != cell->stack)
			stack++;
		fprintf(out, "%s[%" PRIu64 ",%" PRIu64 ",%zu]", stack_count ? "," : "", cell->value,
		        cell->stack_value, stack);
		if (stack == stack_count)
			stacks[stack_count++] = cell->stack;
	}
	fputs("],\"stacks\":[", out);
	for (size_t i = 0; i < stack_count; i++) {
		fputs(i ? "," : "", out);
		print_stack(out, rows, stacks[i]);
	}
	fputs("]}", out);
}

void rows_print(FILE *out, struct rows *rows, const struct scope *scope)
{
	size_t printed = 0;

	rows->list.count = 0;
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (!rows->scopes->values[metric])
			continue;
		fill_column(rows, scope, metric);
		keep_largest(rows, metric, MIN(MAX(scope->budget / NODES_PER_ROW, FEWEST_ROWS), MOST_ROWS));
	}
	fprintf(out, "{\"count\":%zu,\"rows\":[", rows->list.count);
	VEC_FOREACH(row, &rows->list) {
		rows->groups.items[row->group].row = 0;
		if (!row->kept)
			continue;
		fputs(printed++ ? "," : "", out);
		print_row(out, rows, row);
	}
	fputs("]}", out);
}
