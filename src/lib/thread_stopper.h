/* thread_stopper.h - holds the other threads of this process still, in a way that they cannot notice.
 *
 * A short-lived task that shares our memory traces them. They run again when it ends, however it ends.
 * The caller must block every signal first, and take no lock until threads_resume(). Changes errno. */
#pragma once

#include "leak_scan.h"

struct thread_stopper;

/* NULL if some thread could not be stopped; then all of them run. */
struct thread_stopper *threads_stop(void);

/* Valid until threads_resume(). */
const struct leak_stopped_thread *threads_stopped(const struct thread_stopper *stopper, uint32_t *count);

void threads_resume(struct thread_stopper *stopper);
