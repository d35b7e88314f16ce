/* traced_thread.h - the part of stopping a thread that differs between x86 and ARM. */
#pragma once

#include <stdbool.h>

#include "leak_scan.h"

/* Stops a thread that the caller has seized, and saves its registers into the zeroed *stopped. Most system
 * calls restart after a stop. One that fails instead, as epoll_wait() and sigwaitinfo() do, is set to
 * restart too. `folder` is /proc/PID/task. False if the thread has ended or cannot be read. */
bool traced_thread_stop(struct leak_stopped_thread *stopped, long folder, long tid);
