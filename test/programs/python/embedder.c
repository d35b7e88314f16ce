/* Loads the libpython that is named, runs it twice, unloads it, and does all that again. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *volatile kept;

static __attribute__((noinline)) void run_script(void *library, int turn)
{
	void (*initialize)(void) = dlsym(library, "Py_Initialize");
	int (*run)(const char *) = dlsym(library, "PyRun_SimpleString");
	void (*finalize)(void) = dlsym(library, "Py_Finalize");
	char script[100];

	snprintf(script, sizeof(script), "def turn%d():\n bytearray(%d)\nturn%d()", turn, 3000000 + turn,
	         turn);
	initialize();
	if (run(script) != 0)
		exit(1);
	finalize();
}

int main(int argc, char **argv)
{
	for (int turn = 0; turn < 4; turn += 2) {
		void *library = dlopen(argv[argc - 1], RTLD_NOW | RTLD_GLOBAL);

		if (!library)
			return 1;
		run_script(library, turn);
		run_script(library, turn + 1);
		dlclose(library);
		kept = malloc(2000000);
	}
	return 0;
}
