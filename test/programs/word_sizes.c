/* Usage: word_sizes exec|spawn|system PROGRAM [ARG...], or no arguments.
 * Holds 1,000 bytes for each byte of a pointer, then runs the next program. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept;

static __attribute__((noinline)) void hold(void)
{
	kept = malloc(1000 * sizeof(void *));
}

int main(int count, char **arguments)
{
	pid_t child;
	int status = 1;

	hold();
	if (count < 3)
		return 0;
	if (strcmp(arguments[1], "system") == 0)
		return system(arguments[2]) != 0; // NOLINT: the shell is what is tested
	if (strcmp(arguments[1], "exec") == 0)
		execv(arguments[2], arguments + 2);
	else if (posix_spawn(&child, arguments[2], NULL, NULL, arguments + 2, NULL) == 0)
		wait4(child, &status, 0, NULL);
	return status != 0;
}
