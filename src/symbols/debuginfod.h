/* debuginfod.h - fetches debug files from the servers that DEBUGINFOD_URLS names.
 *
 * libdebuginfod brings in curl and TLS, which would slow every start, so it is loaded on first use. */
#pragma once

#include <stdbool.h>
#include <time.h>

struct debuginfod_client;

/* A zeroed one is ready. */
struct debuginfod {
	struct debuginfod_client *client;
	int (*find)(struct debuginfod_client *, const unsigned char *build_id, int size, char **path);
	void (*end)(struct debuginfod_client *);
	bool given_up;
	_Atomic bool is_cancelled; /* by another thread */
	long received;
	time_t last_progress;
};

bool debuginfod_is_configured(void);

/* The path of the local copy, which the caller frees; NULL if there is none. Without DEBUGINFOD_URLS
 * it does nothing. A server that stalls is given up for good. */
char *debuginfod_fetch(struct debuginfod *debuginfod, const char *build_id);

void debuginfod_close(struct debuginfod *debuginfod);
