/* Native code for the Python scripts to call. */
#include <signal.h>
#include <stdlib.h>

static void *volatile kept;

_Atomic int churners;

void churn_for_ever(void)
{
	churners++;
	for (;;) {
		void *volatile block = malloc(100);
		free(block);
	}
}

static void on_signal(int number)
{
	(void)number;
	kept = malloc(3000007);
}

void allocate_in_signal_handler(int number)
{
	signal(number, on_signal);
}

void allocate_and_call(void (*callback)(void))
{
	kept = malloc(3000008);
	callback();
	free(kept);
}
