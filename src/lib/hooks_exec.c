/* Every way to run another program. These may run in a child of vfork(), so they allocate nothing. */
#include <alloca.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/counterpart.h"
#include "base/program_file.h"
#include "lib/child_environment.h"
#include "lib/hooks_exec.h"
#include "lib/next.h"
#include "lib/settings.h"
#include "lib/touched.h"
#include "lib/writer.h"

/* More than this is mapped, not taken from the stack. After vfork the parent is then left with it. */
enum {
	LARGEST_ON_STACK = 4096
};

enum launch_call {
	CALL_EXECVE,
	CALL_EXECVPE,
	CALL_EXECVEAT,
	CALL_FEXECVE,
	CALL_SPAWN,
	CALL_SPAWNP
};

struct launch {
	enum launch_call call;
	int folder;
	const char *path;
	char *const *arguments;
	char *const *environment;
	int flags; /* of execveat */
	pid_t *child;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
};

struct plan {
	enum environment_goal goal;
	const char *library;
	enum wire_obstacle obstacle;
	bool is_reported;
};

static bool follows_execs(void)
{
	return settings.follow_execs && session.control->flags & CONTROL_FOLLOW_EXECS;
}

/* Apart, so that only a search has the buffer on its stack: execve() is called on very small ones. */
static __attribute__((noinline)) struct program_kind search_and_inspect(const char *name)
{
	char found[PATH_MAX];

	if (!program_file_search(name, environment_get(environ, "PATH"), found))
		return (struct program_kind){ 0 };
	return program_file_inspect(AT_FDCWD, found);
}

static struct program_kind inspect(const struct launch *launch)
{
	if (!launch->path)
		return (struct program_kind){ 0 };
	if ((launch->call == CALL_EXECVPE || launch->call == CALL_SPAWNP) && !strchr(launch->path, '/'))
		return search_and_inspect(launch->path);
	return program_file_inspect(launch->folder, launch->path);
}

/* NULL if it is not installed. Racing callers store the same text. */
static SLOW_PATH const char *counterpart_library(void)
{
	static LARGE_TABLE char known[PATH_MAX];
	static _Atomic bool is_known;
	char found[PATH_MAX];

	if (!is_known && counterpart_find(settings.library, found)) {
		memcpy(known, found, strlen(found) + 1);
		is_known = true;
	}
	return is_known ? known : NULL;
}

/* Sets *library, if there is one for the program. */
static enum wire_obstacle choose_library(struct program_kind kind, const char **library)
{
	if (kind.obstacle != WIRE_FOLLOWED)
		return kind.obstacle;

	const char *path = kind.is_counterpart ? counterpart_library() : settings.library;
	if (!path)
		return WIRE_OTHER_ARCHITECTURE;
	*library = path;
	return syscall(SYS_faccessat, AT_FDCWD, path, R_OK) == 0 ? WIRE_FOLLOWED : WIRE_LIBRARY_UNREADABLE;
}

static struct plan make_plan(const struct launch *launch)
{
	KEEP_ERRNO();
	struct plan plan = { .goal = ENVIRONMENT_WITHOUT_US, .library = settings.library };
	bool is_ready = session_is_ready();

	if (!settings.library || environment_is_foreign(launch->environment))
		return (struct plan){ .goal = ENVIRONMENT_AS_IS };
	if (!is_ready)
		return plan;

	struct program_kind kind = inspect(launch);
	plan.is_reported = kind.exists;
	if (!follows_execs())
		plan.obstacle = WIRE_NOT_FOLLOWING;
	else if (!session_daemon_responds())
		plan.obstacle = WIRE_DAEMON_STALLED;
	else if (environment_get(launch->environment, "LD_TRACE_LOADED_OBJECTS"))
		plan.is_reported = false; /* ldd would list us, and runs nothing */
	else if ((plan.obstacle = choose_library(kind, &plan.library)) == WIRE_FOLLOWED)
		plan.goal = ENVIRONMENT_WITH_US;

	/* A static program cannot take out what we add, but it may hand on what is there to its children. */
	if (plan.obstacle == WIRE_STATIC)
		plan.goal = ENVIRONMENT_AS_IS;
	return plan;
}

static void report(enum wire_type type, struct wire_child child, char *const *arguments)
{
	struct writer *writer = writer_acquire(LOST_OTHER);

	if (!writer)
		return;
	if (type == WIRE_EXEC)
		touched_measure_rest(writer);
	if (!writer_send_arguments(writer, type, &child, sizeof(child), arguments))
		session_count_loss(LOST_OTHER);
	writer_release(writer);
}

static __typeof__(&execve) next_exec(bool searches)
{
	return searches ? NEXT(execvpe) : NEXT(execve);
}

void exec_prepare(void)
{
	next_exec(true);
	next_exec(false);
}

static int call_exec(const struct launch *launch, char *const *environment)
{
	switch (launch->call) {
	case CALL_EXECVEAT:
		return NEXT(execveat)(launch->folder, launch->path, launch->arguments, environment,
		                      launch->flags);
	case CALL_FEXECVE:
		return NEXT(fexecve)(launch->folder, launch->arguments, environment);
	default:
		return next_exec(launch->call == CALL_EXECVPE)(launch->path, launch->arguments, environment);
	}
}

static int replace_program(const struct launch *launch, char *const *environment, struct wire_child child)
{
	if (!session_is_own_process()) {
		child.pid = sys_getpid();
		report(WIRE_SPAWN, child, launch->arguments);
		call_exec(launch, environment);
		send_record(WIRE_SPAWN_FAILED, &child, sizeof(child));
		return -1;
	}
	report(WIRE_EXEC, child, launch->arguments);
	session.pool->execs_under_way++;

	int result = call_exec(launch, environment);
	session.pool->execs_under_way--;
	send_record(WIRE_EXEC_FAILED, NULL, 0);
	return result;
}

static int carry_out(const struct launch *launch, const struct plan *plan, char *const *environment)
{
	struct wire_child child = { .obstacle = plan->obstacle };

	if (plan->is_reported)
		child.since = stamp_now(session.stamp_source, session.common);
	if (launch->call != CALL_SPAWN && launch->call != CALL_SPAWNP)
		return plan->is_reported ? replace_program(launch, environment, child)
		                         : call_exec(launch, environment);

	pid_t *pid = launch->child ? launch->child : &child.pid;
	int error = (launch->call == CALL_SPAWN ? NEXT(posix_spawn) : NEXT(posix_spawnp))(
		pid, launch->path, launch->actions, launch->attributes, launch->arguments, environment);
	if (!error && plan->is_reported) {
		child.pid = *pid;
		report(WIRE_SPAWN, child, launch->arguments);
	}
	return error;
}

/* NULL if size is 0, or there is no memory. */
#define WORKSPACE(size) ((size) > LARGEST_ON_STACK ? sys_map_zeroed(size) : (size) ? alloca(size) : NULL)

static void drop_workspace(void *workspace, size_t size)
{
	KEEP_ERRNO();

	if (workspace && size > LARGEST_ON_STACK)
		sys_unmap(workspace, size);
}

static int run(const struct launch *launch)
{
	struct plan plan = make_plan(launch);
	size_t size = environment_edit_size(launch->environment, plan.goal, plan.library);
	void *workspace = WORKSPACE(size);
	int result = carry_out(
		launch, &plan,
		workspace ? environment_edit(launch->environment, plan.goal, plan.library, workspace)
			  : launch->environment);

	drop_workspace(workspace, size);
	return result;
}

static int run_by_path(enum launch_call call, const char *path, char *const *arguments,
                       char *const *environment)
{
	return run(&(struct launch){ .call = call,
	                             .folder = AT_FDCWD,
	                             .path = path,
	                             .arguments = arguments,
	                             .environment = environment });
}

EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
	return run_by_path(CALL_EXECVE, path, arguments, environment);
}

EXPORTED int execv(const char *path, char *const arguments[])
{
	return run_by_path(CALL_EXECVE, path, arguments, environ);
}

EXPORTED int execvpe(const char *name, char *const arguments[], char *const environment[])
{
	return run_by_path(CALL_EXECVPE, name, arguments, environment);
}

EXPORTED int execvp(const char *name, char *const arguments[])
{
	return run_by_path(CALL_EXECVPE, name, arguments, environ);
}

EXPORTED int execveat(int folder, const char *path, char *const arguments[], char *const environment[],
                      int flags)
{
	return run(&(struct launch){ .call = CALL_EXECVEAT,
	                             .folder = folder,
	                             .path = path,
	                             .arguments = arguments,
	                             .environment = environment,
	                             .flags = flags });
}

EXPORTED int fexecve(int fd, char *const arguments[], char *const environment[])
{
	return run(&(struct launch){ .call = CALL_FEXECVE,
	                             .folder = fd,
	                             .path = "",
	                             .arguments = arguments,
	                             .environment = environment });
}

static int run_list(enum launch_call call, const char *path, const char *first, va_list rest,
                    bool has_environment)
{
	size_t count = 1;
	va_list counting;

	va_copy(counting, rest);
	for (const char *argument = first; argument; argument = va_arg(counting, const char *))
		count++;
	va_end(counting);

	char *arguments[count];
	arguments[0] = (char *)first;
	for (size_t i = 1; i < count; i++)
		arguments[i] = va_arg(rest, char *);
	return run_by_path(call, path, arguments, has_environment ? va_arg(rest, char *const *) : environ);
}

#define DEFINE_EXEC_LIST(name, call, has_environment)                                                        \
	EXPORTED int name(const char *path, const char *first, ...)                                          \
	{                                                                                                    \
		va_list rest;                                                                                \
		va_start(rest, first);                                                                       \
		int result = run_list(call, path, first, rest, has_environment);                             \
		va_end(rest);                                                                                \
		return result;                                                                               \
	}

DEFINE_EXEC_LIST(execl, CALL_EXECVE, false)
DEFINE_EXEC_LIST(execle, CALL_EXECVE, true)
DEFINE_EXEC_LIST(execlp, CALL_EXECVPE, false)

#define DEFINE_SPAWN(name, which)                                                                            \
	EXPORTED int name(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,         \
	                  const posix_spawnattr_t *attributes, char *const arguments[],                      \
	                  char *const environment[])                                                         \
	{                                                                                                    \
		return run(&(struct launch){ .call = (which),                                                \
		                             .folder = AT_FDCWD,                                             \
		                             .path = path,                                                   \
		                             .arguments = arguments,                                         \
		                             .environment = environment,                                     \
		                             .child = child,                                                 \
		                             .actions = actions,                                             \
		                             .attributes = attributes });                                    \
	}

DEFINE_SPAWN(posix_spawn, CALL_SPAWN)
DEFINE_SPAWN(posix_spawnp, CALL_SPAWNP)

/* Bytes of workspace for wrapping the command; 0 to leave it as it is. */
static size_t prepare_shell(const char *command, const char **library)
{
	KEEP_ERRNO();
	bool is_ready = session_is_ready();

	if (!command || !settings.library || environment_is_foreign(environ))
		return 0;
	/* Else each shell would wait anew for the daemon that we have given up on. */
	if (session.is_over)
		environment_drop_preload();
	if (!is_ready)
		return 0;

	/* Under a 32-bit program the shell is mostly a 64-bit one. */
	struct program_kind shell = { .is_counterpart =
		                              program_file_inspect(AT_FDCWD, "/bin/sh").is_counterpart };
	*library = settings.library;

	enum wire_obstacle lack = choose_library(shell, library), obstacle = lack;
	if (!follows_execs())
		obstacle = WIRE_NOT_FOLLOWING;
	else if (!session_daemon_responds())
		obstacle = WIRE_DAEMON_STALLED;
	environment_complete(*library);
	environment_mark_daemon(obstacle != WIRE_DAEMON_STALLED);
	if (obstacle == WIRE_FOLLOWED)
		return shell_command_size(command, *library);

	/* The shell would complain of a preload that it cannot load. */
	if (lack != WIRE_FOLLOWED)
		environment_drop_preload();
	report(WIRE_SPAWN, (struct wire_child){ .obstacle = obstacle },
	       (char *[]){ "sh", "-c", (char *)command, NULL });
	return 0;
}

EXPORTED int system(const char *command)
{
	const char *library = NULL;
	size_t size = prepare_shell(command, &library);
	void *workspace = WORKSPACE(size);
	int status = NEXT(system)(workspace ? shell_command_wrap(command, library, workspace) : command);

	drop_workspace(workspace, size);
	return status;
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
	const char *library = NULL;
	size_t size = prepare_shell(command, &library);
	void *workspace = WORKSPACE(size);
	FILE *stream =
		NEXT(popen)(workspace ? shell_command_wrap(command, library, workspace) : command, mode);

	drop_workspace(workspace, size);
	return stream;
}
