/* child_environment.h - gets our variables into, or out of, the environment of the next program.
 *
 * What we had to put back is described in one more variable, by which the next program's library
 * takes it all out again before main(). Safe after vfork: no allocation, and no state is changed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum environment_goal {
	ENVIRONMENT_AS_IS,
	ENVIRONMENT_WITH_US,
	ENVIRONMENT_WITHOUT_US,
};

/* Whether it names another daemon, as it does under a nested ddmem. It must then stay as it is. */
bool environment_is_foreign(char *const *environment);

/* Bytes of workspace that environment_edit() needs; 0 if there is nothing to change. */
size_t environment_edit_size(char *const *environment, enum environment_goal goal, const char *library);

/* Returns the changed copy, which lies in the workspace. */
char **environment_edit(char *const *environment, enum environment_goal goal, const char *library,
                        void *workspace);

/* system() and popen() hand on `environ` beyond our reach. If that lacks our variables, these two wrap
 * the command in one that sets them. The size is 0 if it needs no wrapping. */
size_t shell_command_size(const char *command, const char *library);
char *shell_command_wrap(const char *command, const char *library, void *workspace);

/* For the first process of a tree, whose `environ` has the preload as the user wrote it and no session: the
 * shell of system() would start a second daemon. Unlike the rest, this calls putenv(). */
void environment_complete(const char *library);

/* Tells the programs that system() and popen() start whether the daemon is worth waiting for. */
void environment_mark_daemon(bool responds);

/* Takes out what the previous program's library put in; and all of ours, if execs are not followed. */
void environment_restore(void);

/* Takes our library out of this process's own LD_PRELOAD. The string only gets shorter, in place. */
void environment_drop_preload(void);
