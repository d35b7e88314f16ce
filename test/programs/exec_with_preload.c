/* exec_with_preload LIBRARY PROGRAM [ARG...]: like env, but without allocating. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

extern char **environ;

int main(int argc, char **argv)
{
	static char entry[4096];

	if (argc < 3)
		return 2;
	snprintf(entry, sizeof(entry), "LD_PRELOAD=%s", argv[1]);
	for (char **variable = environ; *variable; variable++)
		if (strncmp(*variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0)
			*variable = entry;
	execv(argv[2], argv + 2);
	return 127;
}
