#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "cli/commands.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *about;
} commands[] = {
	{ "report", command_report, "Show or export a profile" },
	{ "diff", command_diff, "Show what changed between two profiles" },
	{ "check", command_check, "Hold a profile to budgets" },
	{ "bench", command_bench, "Run two commands several times and judge the difference" },
};

static void print_usage(FILE *out)
{
	fputs("Usage: ddmem [run] [OPTIONS] [--] COMMAND [ARG...]\n"
	      "       ddmem SUBCOMMAND [OPTIONS]\n\n"
	      "Profiles the memory of COMMAND and of everything that it starts.\n\n"
	      "Subcommands:\n",
	      out);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(out, "  %-10s%s\n", commands[i].name, commands[i].about);
	fputs("\nExamples:\n"
	      "  ddmem make -j8\n"
	      "  ddmem report --metric allocs\n\n"
	      "`ddmem SUBCOMMAND --help` lists the options; `ddmem --version` gives the version.\n",
	      out);
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (strcmp(name, commands[i].name) == 0)
			return &commands[i];
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_BAD_INPUT;
	}
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
		print_usage(stdout);
		return EXIT_FINE;
	}
	if (strcmp(argv[1], "--version") == 0) {
		puts("ddmem " DDMEM_VERSION);
		return EXIT_FINE;
	}

	const struct command *command = find_command(argv[1]);
	if (command)
		return command->run(argc - 1, argv + 1);

	print_usage(stderr);
	return EXIT_BAD_INPUT;
}
