/* handshake.h - the one exchange that a profiled process has with the daemon's SOCK_SEQPACKET socket. */
#pragma once

#include "wire.h"

#define HELLO_MAGIC 0x6c686464 /* "ddhl" */

/* Ours, not the user's: "TOKEN:SOCKET" tells a descendant where its daemon is, and lets it in. */
#define SESSION_VARIABLE "DD_MEMPROF_SESSION"
#define LIBRARY_FILE_NAME "libddmem.so"

enum {
	TOKEN_LENGTH = 32,
	DEFAULT_STARTUP_WAIT_MS = 3000
};

struct hello {
	uint32_t magic;
	uint32_t version;
	char token[TOKEN_LENGTH];
	int32_t pid, ppid;    /* in the sender's own namespace */
	uint32_t forked_from; /* the parent's client id; 0 after an exec */
	uint32_t fork_serial; /* of the parent's WIRE_FORK; 0 if the fork went unseen */
};

/* The descriptors that come with a welcome. A forked child has the last two already. */
enum {
	WELCOME_POOL,
	WELCOME_CONTROL,
	WELCOME_COMMON,
	WELCOME_DESCRIPTORS
};

enum welcome_verdict {
	WELCOME_ACCEPTED,
	WELCOME_WRONG_VERSION,
	WELCOME_WRONG_USER,
	WELCOME_NO_RESOURCES
};

struct welcome {
	uint32_t verdict;
	uint32_t client_id; /* never 0 */
	char token[TOKEN_LENGTH];
};

static_assert(sizeof(struct hello) == 56 && sizeof(struct welcome) == 40,
              "a new layout needs a new WIRE_VERSION");
