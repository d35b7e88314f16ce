#include "report/report.h"
#include "report/python.h"

#include <dirent.h>
#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/replacement.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/filter_flags.h"
#include "cli/late_names.h"
#include "cli/options.h"
#include "report/coverage.h"
#include "report/estimate.h"
#include "report/leaks.h"
#include "report/safe_text.h"

#define PROFILE_SUFFIX ".ddmem"

static const struct format {
	const char *name, *suffix;
	void (*write)(FILE *out, const struct selection *selection, const struct view *view);
	enum metric default_metric;
	bool groups, has_tree; /* takes --group-by; takes --tree */
	bool states_coverage;  /* has room for words */
	bool binary;           /* no use on a terminal */
} formats[] = {
	{ "text", ".txt", report_text, METRIC_TOUCHED_BYTES, .groups = true, .has_tree = true,
	  .states_coverage = true },
	{ "json", ".json", report_json, METRIC_PEAK_BYTES, .states_coverage = true },
	{ "folded", ".folded", report_folded, METRIC_PEAK_BYTES, .states_coverage = false },
	{ "html", ".html", report_html, METRIC_TOUCHED_BYTES, .states_coverage = true, .binary = true },
	{ "pprof", ".pprof", report_pprof, METRIC_PEAK_BYTES, .binary = true },
	{ "massif", ".massif", report_massif, METRIC_PEAK_BYTES, .states_coverage = false },
	{ "png", ".png", report_png, METRIC_PINNED_BYTES, .groups = true, .binary = true },
	{ "markdown", ".md", report_markdown, METRIC_PEAK_BYTES, .groups = true, .states_coverage = true },
};

enum {
	FLAG_OUTPUT,
	FLAG_FORMAT,
	FLAG_METRIC,
	FLAG_KIND,
	FLAG_PROCESS,
	FLAG_RUNNING,
	FLAG_FOCUS,
	FLAG_IGNORE,
	FLAG_ALLOC_FN,
	FLAG_GROUP_BY,
	FLAG_TREE,
	FLAG_RESIDENT,
	FLAG_GROWING,
	FLAG_SIZES,
	FLAG_THREADS,
	FLAG_SUPPRESSIONS,
	FLAG_TOP,
	FLAG_NATIVE,
	FLAG_NO_SOURCE,
	FLAG_DEBUG_DIR,
	FLAG_DEBUGINFOD,
};

static const struct option_spec options[] = {
	[FLAG_OUTPUT] = { "output", 'o', "FILE", "Write there, in the format that its suffix names" },
	[FLAG_FORMAT] = { "format", 0, "FORMAT",
	                  "text (the default), json, folded, html, pprof,\n"
	                  "massif, png or markdown" },
	[FLAG_METRIC] = { "metric", 0, "METRIC",
	                  "touched-bytes (the default for text and html),\n"
	                  "peak-bytes (for others), peak-blocks, live-bytes,\n"
	                  "live-blocks, allocs, alloc-bytes, temporary,\n"
	                  "lost-bytes, lost-blocks or pinned-bytes" },
	[FLAG_KIND] = { "kind", 0, "KIND", "heap, mapped or all (the default)" },
	[FLAG_PROCESS] = { "process", 0, "PID|NAME", "Only this process or program, at its own peak" },
	[FLAG_RUNNING] = { "running", 0, NULL, "Only the processes that were still running" },
	[FLAG_FOCUS] = { "focus", 0, "REGEX", "Keep only the stacks with such a function" },
	[FLAG_IGNORE] = { "ignore", 0, "REGEX", "Drop the stacks with such a function" },
	[FLAG_ALLOC_FN] = { "alloc-fn", 0, "REGEX", "Such a function is a wrapper: blame its caller" },
	[FLAG_GROUP_BY] = { "group-by", 0, "WHAT", "line (the default), function, module or stack" },
	[FLAG_TREE] = { "tree", 0, NULL, "Callers and callees, with own and total values" },
	[FLAG_RESIDENT] = { "resident", 0, NULL, "What resident memory consists of" },
	[FLAG_GROWING] = { "growing", 0, NULL, "The callsites that keep growing" },
	[FLAG_SIZES] = { "sizes", 0, NULL, "A histogram of the sizes of allocations" },
	[FLAG_THREADS] = { "threads", 0, NULL, "Allocations by the name of their thread" },
	[FLAG_SUPPRESSIONS] = SUPPRESSIONS_OPTION,
	[FLAG_TOP] = { "top", 0, "N", "Show the N largest" },
	[FLAG_NATIVE] = { "native", 0, NULL, "Also show the native frames of Python's interpreter" },
	[FLAG_DEBUG_DIR] = { "debug-dir", 0, "DIR", "Name stripped code from the debug files beneath DIR" },
	[FLAG_DEBUGINFOD] = { "debuginfod", 0, NULL,
	                      "Name stripped code from the servers in DEBUGINFOD_URLS" },
	[FLAG_NO_SOURCE] = { "no-source", 0, NULL, "Leave lines of source code out of the HTML page" },
};

static const struct command_syntax syntax = {
	.name = "report",
	.usage = "ddmem report [OPTIONS] [FILE...]",
	.about = "Shows or exports a profile: FILE, or the newest *" PROFILE_SUFFIX " in this folder.\n"
		 "Several files are merged.",
	.examples = "ddmem report\n"
		    "ddmem report make.4242.ddmem --process cc1plus --tree\n"
		    "ddmem report --metric allocs --focus '^parse_' --top 20\n"
		    "ddmem report -o report.html",
	.options = options,
	.option_count = COUNT_OF(options),
};

struct request {
	struct suppressions suppressions;
	const char *output;
	const struct format *format;
	struct filter filter;
	struct view view;
	bool has_metric, has_grouping, shows_interpreter;
	char *focus, *ignore, *alloc_fn; /* own the filter's patterns */
	bool names_late;
	VEC(const char *) debug_dirs;
	char *found_path;
	const char *const *paths;
	size_t path_count;
	VEC(struct profile *) parts; /* one for each path */
	struct profile *merged;
};

static void request_drop(struct request *request)
{
	suppressions_drop(&request->suppressions);
	free(request->focus);
	free(request->ignore);
	free(request->alloc_fn);
	free(request->found_path);
	VEC_FREE(&request->debug_dirs);
	profile_free(request->merged);
	VEC_FOREACH(part, &request->parts)
		profile_free(*part);
	VEC_FREE(&request->parts);
}

/* A pattern given again is an alternative. */
static const char *add_pattern(char **patterns, const char *pattern)
{
	char *joined = *patterns ? xasprintf("%s|%s", *patterns, pattern) : xstrdup(pattern);

	free(*patterns);
	return *patterns = joined;
}

static const struct format *choose_format(const char *name)
{
	const char *names[COUNT_OF(formats)];

	for (size_t i = 0; i < COUNT_OF(formats); i++)
		names[i] = formats[i].name;
	int chosen = option_choose("--format", name, names, COUNT_OF(formats));
	return chosen < 0 ? NULL : &formats[chosen];
}

static int choose_metric(const char *name)
{
	const char *names[METRIC_COUNT];

	for (size_t i = 0; i < METRIC_COUNT; i++)
		names[i] = metrics[i].name;
	return option_choose("--metric", name, names, METRIC_COUNT);
}

static bool set_top(struct view *view, const char *value)
{
	uint64_t top;

	if (!parse_count(value, &top) || !top) {
		complain("--top cannot be '%s'; it takes a whole number from 1 up", value);
		return false;
	}
	view->top = (size_t)MIN(top, (uint64_t)SIZE_MAX);
	return true;
}

static const char *subject_flag(enum subject subject)
{
	return options[FLAG_GROWING + subject - SUBJECT_GROWING].name;
}

static bool set_subject(struct view *view, enum subject subject)
{
	if (view->subject && view->subject != subject) {
		complain("--%s and --%s are separate reports; give one", subject_flag(view->subject),
		         subject_flag(subject));
		return false;
	}
	view->subject = subject;
	return true;
}

/* False after a complaint. */
static bool apply_option(struct request *request, int id, const char *value)
{
	int chosen = 0;

	if (options[id].value && !*value) {
		complain("--%s needs a value: %s", options[id].name, options[id].value);
		return false;
	}
	switch (id) {
	case FLAG_OUTPUT:
		request->output = strcmp(value, "-") == 0 ? NULL : value;
		break;
	case FLAG_FORMAT:
		request->format = choose_format(value);
		return request->format;
	case FLAG_METRIC:
		request->view.metric = chosen = choose_metric(value);
		request->has_metric = true;
		break;
	case FLAG_KIND:
		request->filter.kind = chosen = option_choose("--kind", value, kind_names, KIND_COUNT);
		break;
	case FLAG_PROCESS:
		request->filter.process = value;
		break;
	case FLAG_NATIVE:
		request->shows_interpreter = true;
		break;
	case FLAG_RUNNING:
		request->filter.running = true;
		break;
	case FLAG_FOCUS:
		request->filter.focus = add_pattern(&request->focus, value);
		break;
	case FLAG_IGNORE:
		request->filter.ignore = add_pattern(&request->ignore, value);
		break;
	case FLAG_ALLOC_FN:
		request->filter.alloc_fn = add_pattern(&request->alloc_fn, value);
		break;
	case FLAG_GROUP_BY:
		request->view.group_by = chosen =
			option_choose("--group-by", value, grouping_names, GROUPING_COUNT);
		request->has_grouping = true;
		break;
	case FLAG_RESIDENT:
		request->view.resident = true;
		break;
	case FLAG_TREE:
		request->view.tree = true;
		break;
	case FLAG_NO_SOURCE:
		request->view.without_source = true;
		break;
	case FLAG_GROWING:
	case FLAG_SIZES:
	case FLAG_THREADS:
		return set_subject(&request->view, SUBJECT_GROWING + id - FLAG_GROWING);
	case FLAG_SUPPRESSIONS:
		return suppressions_read_flag(&request->suppressions, value);
	case FLAG_DEBUG_DIR:
		VEC_PUSH(&request->debug_dirs, value);
		request->names_late = true;
		break;
	case FLAG_DEBUGINFOD:
		request->names_late = true;
		break;
	case FLAG_TOP:
		return set_top(&request->view, value);
	default:
		return false;
	}
	return chosen >= 0;
}

/* pprof files also go by the names that Go gives them, and Massif's by Valgrind's. */
static const char *find_suffix(const char *path)
{
	const char *name = text_file_name(path), *suffix = strrchr(name, '.');

	if (suffix && strcasecmp(suffix, ".gz") == 0 &&
	    (strcasestr(name, ".pb.") || strcasestr(name, ".pprof.")))
		return ".pprof";
	return strncasecmp(name, "massif.out", strlen("massif.out")) == 0 ? ".massif" : suffix;
}

static int check_subject(const struct request *request, struct failure *failure)
{
	const char *flag = subject_flag(request->view.subject);
	const struct filter *filter = &request->filter;

	if (request->format->write != report_text && request->format->write != report_json)
		return fail(failure, "--%s is for text and json, not %s", flag, request->format->name);
	if (request->view.tree || request->view.resident || request->has_metric)
		return fail(failure, "--%s takes none of --tree, --resident and --metric", flag);
	if (request->view.subject != SUBJECT_GROWING &&
	    (filter->focus || filter->ignore || filter->alloc_fn || filter->kind != KIND_ALL ||
	     request->has_grouping))
		return fail(failure, "--%s is recorded by process, so only --process and --running narrow it",
		            flag);
	return 0;
}

static int settle_format(struct request *request, struct failure *failure)
{
	const char *suffix = request->output ? find_suffix(request->output) : NULL;

	if (!request->format && (!suffix || strchr(suffix, '/')))
		request->format = &formats[0];
	for (size_t i = 0; !request->format && i < COUNT_OF(formats); i++)
		if (strcasecmp(suffix, formats[i].suffix) == 0)
			request->format = &formats[i];
	if (!request->format)
		return fail(
			failure,
			"no format has the suffix %s; use .txt, .json, .folded, .html, .pprof, .massif, .png or .md, or give --format",
			suffix);

	if (request->view.subject && check_subject(request, failure))
		return -1;
	if (request->format->write == report_png &&
	    ((request->has_metric && request->view.metric != METRIC_PINNED_BYTES) ||
	     request->filter.kind == KIND_MAPPED))
		return fail(failure, "png shows live heap blocks and their pinned-bytes only");
	if (request->view.tree && !request->format->has_tree)
		return fail(failure, "--tree is for text, not %s", request->format->name);
	if (request->view.resident && (request->format->write != report_text || request->view.tree))
		return fail(failure, "--resident is for text without --tree; json has the account anyway");
	if (request->has_grouping && !request->format->groups)
		return fail(failure, "--group-by is for text, markdown and png, not %s",
		            request->format->name);
	if (request->format->write == report_massif && request->has_metric &&
	    request->view.metric != METRIC_PEAK_BYTES)
		return fail(failure, "massif shows peak-bytes only");
	if (request->format->binary && !request->output && isatty(STDOUT_FILENO))
		return fail(failure, "%s is not for a terminal; give -o FILE, or redirect it",
		            request->format->name);
	if (request->view.tree && request->view.group_by > GROUP_BY_FUNCTION)
		return fail(failure, "--tree takes --group-by line or function");
	if (!request->has_metric)
		request->view.metric = request->format->default_metric;
	return 0;
}

static bool is_later(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static int find_newest_profile(char **path, struct failure *failure)
{
	DIR *folder = opendir(".");
	struct timespec newest = { 0 };

	if (!folder)
		return fail(failure, "cannot look for a profile in this folder: %s", strerror(errno));
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const char *suffix = strrchr(entry->d_name, '.');
		struct stat status;

		if (!suffix || strcasecmp(suffix, PROFILE_SUFFIX) != 0 || stat(entry->d_name, &status) ||
		    !S_ISREG(status.st_mode) || (*path && !is_later(status.st_mtim, newest)))
			continue;
		free(*path);
		*path = xstrdup(entry->d_name);
		newest = status.st_mtim;
	}
	closedir(folder);
	return *path ? 0
	             : fail(failure, "no *" PROFILE_SUFFIX
	                             " profile in this folder; name one, or record one with `ddmem COMMAND`");
}

static bool is_same_file(const char *path, const char *other_path)
{
	struct stat one, other;

	return stat(path, &one) == 0 && stat(other_path, &other) == 0 && one.st_dev == other.st_dev &&
	       one.st_ino == other.st_ino;
}

static int write_to(int fd, const char *name, struct request *request, const struct selection *selection,
                    struct failure *failure)
{
	AUTO_CLOSE int copy = dup(fd);
	FILE *out = copy < 0 ? NULL : fdopen(copy, "w");

	if (!out)
		return fail(failure, "cannot write %s: %s", name, strerror(errno));
	take_fd(&copy);
	request->view.style = summary_style_for(fd);
	request->format->write(out, selection, &request->view);

	bool failed = ferror(out);
	if (fclose(out) || failed)
		return fail(failure, "cannot write %s: %s", name, strerror(errno));
	return 0;
}

static int write_report(struct request *request, const struct selection *selection, struct failure *failure)
{
	if (!request->output)
		return write_to(STDOUT_FILENO, "the report", request, selection, failure);
	for (size_t i = 0; i < request->path_count; i++)
		if (is_same_file(request->output, request->paths[i]))
			return fail(failure, "%s is the profile itself; write the report elsewhere",
			            request->output);

	CLEANUP(replacement_drop) struct replacement file;
	if (replacement_open(&file, request->output, failure) ||
	    write_to(file.fd, request->output, request, selection, failure))
		return -1;
	return replacement_commit(&file, failure);
}

static void print_warnings(const struct selection *selection, enum metric metric)
{
	struct leak_totals leaks = leak_totals_of(selection);
	struct coverage coverage = coverage_of(selection);
	AUTO_FREE char *sentence = coverage_sentence(&coverage);

	if (metric_is_lost(metric) && leaks.first_failed) {
		AUTO_FREE char *unscanned = leak_failures_sentence(&leaks);
		complain("incomplete: %s", unscanned);
	}
	if (selection_sums_peaks(selection))
		complain("merged %zu profiles; " MERGED_PEAKS_WARNING, selection->profile->part_count);
	if (selection->profile->sample_interval) {
		AUTO_FREE char *sampling = sampling_sentence(selection->profile);
		complain("sampled: %s", sampling);
	}
	if (!coverage.complete)
		complain("incomplete: %s%s%s",
		         selection->profile->state == PROFILE_CHECKPOINT ? "this is a partial checkpoint; "
		                                                         : "",
		         coverage.unprofiled ? "some processes were not profiled; " : "", sentence);
}

static int name_parts_late(struct request *request, struct failure *failure)
{
	size_t named = 0;

	VEC_PUSH(&request->debug_dirs, NULL);
	VEC_FOREACH(part, &request->parts)
		if (name_profile_late(*part, request->debug_dirs.items, &named, failure))
			return -1;
	if (!named)
		complain("found no debug file that adds a name; one must have its module's build id");
	return 0;
}

/* The request owns the result. NULL on failure. */
static const struct profile *load_profiles(struct request *request, struct failure *failure)
{
	struct profile *part = NULL;

	if (!request->path_count) {
		if (find_newest_profile(&request->found_path, failure))
			return NULL;
		request->paths = (const char *const *)&request->found_path;
		request->path_count = 1;
	}
	for (size_t i = 0; i < request->path_count; i++) {
		if (profile_load(&part, request->paths[i], failure))
			return NULL;
		VEC_PUSH(&request->parts, part);
	}
	if (request->names_late && name_parts_late(request, failure))
		return NULL;
	VEC_FOREACH(loaded, &request->parts) {
		suppressions_apply(&request->suppressions, *loaded);
		if (!request->shows_interpreter)
			python_fold_interpreter(*loaded);
	}
	if (request->path_count == 1) {
		request->view.path = request->paths[0];
		return part;
	}
	profile_merge(&request->merged, request->parts.items, request->paths, request->path_count, failure);
	return request->merged;
}

static int check_recorded(const struct request *request, const struct selection *selection,
                          struct failure *failure)
{
	if (request->view.subject == SUBJECT_GROWING && selection->profile->part_count)
		return fail(failure, "merged profiles share no timeline; give --growing one profile");
	if (request->format->write != report_png || selection_picture(selection))
		return 0;
	return fail(
		failure, "%s",
		selection->profile->picture_count
			? "no page picture of those processes: only the few with the most pages have one"
			: "no page picture: no process had live heap blocks at its end; take a snapshot while it runs");
}

static int run_request(struct request *request, struct failure *failure)
{
	CLEANUP(selection_drop) struct selection *selection = NULL;
	const struct profile *profile =
		settle_format(request, failure) ? NULL : load_profiles(request, failure);

	if (!profile || selection_new(&selection, profile, &request->filter, failure))
		return -1;

	const char *why_not = selection_lacks(selection, request->view.metric);
	if (why_not)
		return fail(failure, "%s is unavailable in %s: %s", metrics[request->view.metric].name,
		            request->view.path ? request->view.path : "the merged profiles", why_not);
	if (check_recorded(request, selection, failure) || write_report(request, selection, failure))
		return -1;
	if (!request->format->states_coverage)
		print_warnings(selection, request->view.metric);
	return 0;
}

int command_report(int argc, char **argv)
{
	CLEANUP(request_drop) struct request request = { .filter.kind = KIND_ALL };
	struct option_parser parser = option_parser_start(&syntax, argc, argv);
	struct failure failure;

	for (int id; (id = option_next(&parser)) != OPTION_END;) {
		if (id == OPTION_HELP)
			return EXIT_FINE;
		if (id == OPTION_BAD || !apply_option(&request, id, parser.value ? parser.value : ""))
			return EXIT_BAD_INPUT;
	}
	request.paths = (const char *const *)parser.operands;
	request.path_count = (size_t)parser.operand_count;
	if (run_request(&request, &failure)) {
		complain("%s", failure.text);
		return EXIT_BAD_INPUT;
	}
	return EXIT_FINE;
}
