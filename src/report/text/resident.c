/* --resident, and its line on the first screen. */
#include <inttypes.h>

#include "report/resident.h"
#include "report/text/sections.h"

enum {
	PARTS_IN_HINT = 2,
	MINOR_PART_DIVISOR = 10,
	PROCESSES_SHOWN = 12,
};

static uint64_t peak_total(struct resident_pair pair)
{
	return pair.at[RESIDENT_NEAR_PEAK] ? resident_total(pair.at[RESIDENT_NEAR_PEAK]) : 0;
}

/* NULL if no selected process has an account. */
static struct resident_pair *largest_process(const struct selection *selection, struct resident_pair *pairs)
{
	struct resident_pair *largest = NULL;

	for (size_t i = 0; i < selection->profile->process_count; i++)
		if (selection->has_process[i] && peak_total(pairs[i]) > (largest ? peak_total(*largest) : 0))
			largest = &pairs[i];
	return largest;
}

/* What the report is about. */
static struct resident_pair subject_of(const struct selection *selection, struct resident_pair *pairs)
{
	struct resident_pair tree = pairs[selection->profile->process_count];
	const struct resident_pair *largest = largest_process(selection, pairs);
	uint64_t size = largest ? peak_total(*largest) : 0;

	/* The tree is measured less often, and can have missed a short process. */
	if (!selection->filter.process && peak_total(tree) >= size - size / MINOR_PART_DIVISOR)
		return tree;
	return largest ? *largest : (struct resident_pair){ 0 };
}

/* Passes over the parts that have a bit in `taken`. */
static enum resident_part largest_part(const struct profile_resident *account, unsigned taken)
{
	int largest = __builtin_ctz(~taken);

	for (int part = largest; part < RESIDENT_PART_COUNT; part++)
		if (!(taken & 1u << part) && account->bytes[part] > account->bytes[largest])
			largest = part;
	return (enum resident_part)largest;
}

/* To be freed. */
static char *describe_part(const struct profile_resident *account, enum resident_part part)
{
	uint64_t bytes = account->bytes[part], asked = account->mapped_asked;

	if (part == RESIDENT_MAPPED && bytes < asked - asked / MINOR_PART_DIVISOR)
		return xasprintf("%s (%s touched of %s)", resident_parts[part].title,
		                 format_bytes(bytes).text, format_bytes(asked).text);
	return xstrdup(resident_parts[part].title);
}

static bool needs_explaining(const struct profile_resident *account)
{
	return account && account->bytes[RESIDENT_HEAP] < resident_total(account) / 2;
}

static void print_explanation(struct screen *screen, const struct profile *profile,
                              const struct profile_resident *account, bool is_after_peak)
{
	uint64_t total = resident_total(account);
	AUTO_FREE char *parts = xstrdup("");
	unsigned taken = 1u << RESIDENT_HEAP;

	for (int shown = 0; shown < PARTS_IN_HINT; shown++) {
		enum resident_part part = largest_part(account, taken);

		if (shown && account->bytes[part] < total / MINOR_PART_DIVISOR)
			break;

		AUTO_FREE char *before = parts, *title = describe_part(account, part);
		parts = xasprintf("%s%s %s; ", before, format_share(account->bytes[part], total).text, title);
		taken |= 1u << part;
	}
	screen_label(screen, TONE_LABEL, "Resident");
	screen_put(screen, TONE_STRONG, "%s ", format_bytes(total).text);
	if (account->process != PROFILE_NONE && profile->process_count > 1)
		screen_put(screen, TONE_PLAIN, "in pid %" PRIu32 " ",
		           profile->processes[account->process].pid);
	screen_sentence(screen, TONE_PLAIN, "at %s%s: %s%s live heap (--resident)",
	                format_duration(account->time).text, is_after_peak ? ", after the peak" : "", parts,
	                format_share(account->bytes[RESIDENT_HEAP], total).text);
}

/* As when a worker fills a block that it inherited: the block is its parent's, and the pages are not. */
static bool dwarfs_the_peak(const struct selection *selection, const struct profile_resident *account)
{
	const struct profile_peak *peak = &selection->profile->peaks[MEASURE_TOUCHED][KIND_ALL];

	return account->bytes[RESIDENT_HEAP] / 2 > peak_size(peak, MEASURE_TOUCHED);
}

size_t print_resident_hint(struct screen *screen, const struct selection *selection)
{
	AUTO_FREE struct resident_pair *pairs = resident_pairs(selection->profile);
	struct resident_pair subject = subject_of(selection, pairs);
	const struct profile_resident *peak = subject.at[RESIDENT_NEAR_PEAK],
				      *latest = subject.at[RESIDENT_LATEST];

	if (!peak)
		return 0;

	uint64_t total = resident_total(peak);
	const struct profile_resident *explained =
		needs_explaining(peak) || dwarfs_the_peak(selection, peak) ? peak : NULL;
	/* Of two that are as large, the earlier may have caught the program in the middle of freeing. */
	uint64_t least = explained ? total - total / MINOR_PART_DIVISOR : total / 2 + 1;

	if (latest && needs_explaining(latest) && resident_total(latest) >= least)
		explained = latest;

	bool has_inherited = peak->inherited > total / MINOR_PART_DIVISOR;

	if (explained)
		print_explanation(screen, selection->profile, explained,
		                  explained != peak && !needs_explaining(peak));
	if (has_inherited) {
		screen_label(screen, TONE_LABEL, "Forked");
		screen_sentence(screen, TONE_PLAIN,
		                "of %s resident, %s is inherited and still shared, and %s its own",
		                format_bytes(total).text, format_bytes(peak->inherited).text,
		                format_bytes(total - MIN(total, peak->inherited)).text);
	}
	return (size_t)(explained != NULL) + has_inherited;
}

static void print_cell(struct screen *screen, enum tone tone, uint64_t bytes, uint64_t total)
{
	screen_put(screen, tone, "%11s", format_bytes(bytes).text);
	screen_put(screen, TONE_PLAIN, " %5s", total ? format_share(bytes, total).text : "");
}

static void end_row(struct screen *screen, enum tone tone, const char *title)
{
	screen_put(screen, tone, "  %s", title);
	screen_end_line(screen);
}

static void print_remainder(struct screen *screen, uint64_t at_peak, uint64_t latest, const char *title)
{
	if (!at_peak && !latest)
		return;
	print_cell(screen, TONE_PLAIN, at_peak, 0);
	print_cell(screen, TONE_PLAIN, latest, 0);
	end_row(screen, TONE_FAINT, title);
}

static void print_parts(struct screen *screen, const struct profile *profile, struct resident_pair subject)
{
	const struct profile_resident *peak = subject.at[RESIDENT_NEAR_PEAK];
	const struct profile_resident *latest =
		subject.at[RESIDENT_LATEST] ? subject.at[RESIDENT_LATEST] : peak;
	uint64_t peak_bytes = resident_total(peak), latest_bytes = resident_total(latest);

	screen_put(screen, TONE_FAINT, "%11s %16s        resident memory ", "near peak", "latest");
	if (peak->process == PROFILE_NONE)
		screen_put(screen, TONE_FAINT, "of all processes, with shared pages once");
	else
		screen_put(screen, TONE_FAINT, "of %s, pid %" PRIu32, profile->processes[peak->process].name,
		           profile->processes[peak->process].pid);
	screen_end_line(screen);
	screen_put(screen, TONE_FAINT, "%11s %16s      ", format_duration(peak->time).text,
	           format_duration(latest->time).text);
	end_row(screen, TONE_FAINT, "measured at");
	for (enum resident_part part = 0; part < RESIDENT_PART_COUNT; part++) {
		AUTO_FREE char *title = describe_part(peak, part);

		print_cell(screen, TONE_STRONG, peak->bytes[part], peak_bytes);
		print_cell(screen, TONE_STRONG, latest->bytes[part], latest_bytes);
		end_row(screen, TONE_PLAIN, title);
	}
	print_cell(screen, TONE_STRONG, peak_bytes, 0);
	print_cell(screen, TONE_STRONG, latest_bytes, 0);
	end_row(screen, TONE_STRONG, "in all");
	print_remainder(screen, peak->inherited, latest->inherited,
	                "of that, inherited by fork and still shared");
	print_remainder(screen, peak->swapped, latest->swapped, "swapped out, and not counted above");
	screen_end_line(screen);
}

static void print_process(struct screen *screen, const struct profile *profile,
                          const struct profile_resident *account)
{
	const struct profile_process *process = &profile->processes[account->process];
	uint64_t total = resident_total(account);

	screen_put(screen, TONE_STRONG, "%11s", format_bytes(total).text);
	screen_put(screen, TONE_PLAIN, " %10s %10s %10s  %s",
	           process->forked ? format_bytes(account->inherited).text : "",
	           format_bytes(total - MIN(total, account->inherited)).text,
	           format_bytes(account->bytes[RESIDENT_HEAP]).text, process->name);
	screen_put(screen, TONE_FAINT, "  %spid %" PRIu32, process->forked ? "forked, " : "", process->pid);
	screen_end_line(screen);
}

/* Empties the pairs that it prints. */
static void print_processes(struct screen *screen, const struct selection *selection,
                            struct resident_pair *pairs, size_t most)
{
	size_t left = 0;

	for (size_t i = 0; i < selection->profile->process_count; i++)
		left += selection->has_process[i] && peak_total(pairs[i]);
	if (!left || selection->profile->process_count < 2)
		return;
	screen_put(screen, TONE_FAINT, "%11s %10s %10s %10s  process, near its own peak", "resident",
	           "inherited", "own", "live heap");
	screen_end_line(screen);
	for (; left && most; left--, most--) {
		struct resident_pair *largest = largest_process(selection, pairs);

		print_process(screen, selection->profile, TAKE(largest->at[RESIDENT_NEAR_PEAK]));
	}
	if (left) {
		screen_put(screen, TONE_FAINT, "%46s%s more (--top)", "", format_count(left).text);
		screen_end_line(screen);
	}
	screen_end_line(screen);
}

void print_resident_account(struct screen *screen, const struct selection *selection, const struct view *view)
{
	AUTO_FREE struct resident_pair *pairs = resident_pairs(selection->profile);
	struct resident_pair subject = subject_of(selection, pairs);

	if (!subject.at[RESIDENT_NEAR_PEAK]) {
		screen_label(screen, TONE_LABEL, "Resident");
		screen_sentence(
			screen, TONE_PLAIN,
			"not measured: the processes were too small and too short, or closed to ddmem");
		return;
	}
	print_parts(screen, selection->profile, subject);
	print_processes(screen, selection, pairs, view->top ? view->top : PROCESSES_SHOWN);
}
