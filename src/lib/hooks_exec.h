/* hooks_exec.h - what the other hooks need of those for exec. */
#pragma once

/* Looks up libc's functions before a fork, so that not every child has to. */
void exec_prepare(void);
