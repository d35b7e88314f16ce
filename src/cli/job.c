#include "cli/job.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/memory.h"

static sigset_t held_signals(void)
{
	sigset_t set;

	sigfillset(&set);
	sigdelset(&set, SIGSEGV);
	sigdelset(&set, SIGBUS);
	sigdelset(&set, SIGILL);
	sigdelset(&set, SIGFPE);
	return set;
}

void job_prepare(struct job *job)
{
	sigset_t held = held_signals();

	*job = (struct job){ .ignored_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN };
	sigprocmask(SIG_BLOCK, &held, &job->original_mask);
}

int job_start(struct job *job, char *const *command)
{
	int report[2], error = 0;

	if (pipe2(report, O_CLOEXEC) != 0)
		return errno;
	job->pid = fork();
	if (job->pid == 0) {
		signal(SIGCHLD, job->ignored_children ? SIG_IGN : SIG_DFL);
		sigprocmask(SIG_SETMASK, &job->original_mask, NULL);
		execvp(command[0], command);
		error = errno;
		_exit(write(report[1], &error, sizeof(error)) == sizeof(error) ? 127 : 126);
	}
	if (job->pid < 0)
		error = errno;
	close(report[1]);
	if (job->pid > 0 && read(report[0], &error, sizeof(error)) == sizeof(error))
		waitpid(job->pid, NULL, 0);
	close(report[0]);
	return error;
}

static void raise_by_default(int number)
{
	sigset_t only, before;

	sigemptyset(&only);
	sigaddset(&only, number);
	signal(number, SIG_DFL);
	kill(getpid(), number); /* while it is blocked, so that it merges with one that is pending */
	sigprocmask(SIG_UNBLOCK, &only, &before);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

/* The terminal signals the whole group, so the job has those already. A hangup goes to the session's
 * leader alone, and a timer that was set before we were run is the job's. */
static void pass_on(const struct job *job, const siginfo_t *signal)
{
	int number = signal->si_signo;
	bool is_from_process = signal->si_code <= 0;

	if (is_from_process && signal->si_pid == job->pid) {
		/* Either to its group, or to the parent that it thinks we are. Only the first reaches it too.
		 */
		return;
	}
	if (signal->si_code == SI_QUEUE)
		sigqueue(job->pid, number, signal->si_value);
	else if (is_from_process || number == SIGALRM ||
	         ((number == SIGHUP || number == SIGCONT) && getsid(0) == getpid()))
		kill(job->pid, number);
}

/* SIGSTOP from a debugger or a tool will be undone by a SIGCONT to the job alone, and we would stay stopped.
 */
static bool is_job_control(int stop_signal, bool was_asked_to_stop)
{
	return stop_signal != SIGSTOP || was_asked_to_stop;
}

int job_wait(struct job *job)
{
	sigset_t held = held_signals();
	bool was_asked_to_stop = false;

	for (;;) {
		siginfo_t signal;
		int status;

		if (sigwaitinfo(&held, &signal) < 0)
			continue;
		if (signal.si_signo == SIGTSTP || signal.si_signo == SIGCONT)
			was_asked_to_stop = signal.si_signo == SIGTSTP;
		if (signal.si_signo != SIGCHLD) {
			pass_on(job, &signal);
			continue;
		}
		while (waitpid(job->pid, &status, WNOHANG | WUNTRACED) == job->pid) {
			sigset_t pending;

			if (!WIFSTOPPED(status))
				return status;
			sigpending(&pending);
			if (is_job_control(WSTOPSIG(status),
			                   was_asked_to_stop || sigismember(&pending, SIGTSTP)))
				raise_by_default(WSTOPSIG(status));
		}
	}
}

void job_release_signals(const struct job *job)
{
	sigset_t held = held_signals(), kept = job->original_mask;

	while (sigtimedwait(&held, NULL, &(struct timespec){ 0 }) > 0)
		continue;
	/* A closed stderr, or a terminal that we are not in front of, must not change how we end. */
	sigaddset(&kept, SIGPIPE);
	sigaddset(&kept, SIGTTOU);
	sigaddset(&kept, SIGXFSZ);
	sigprocmask(SIG_SETMASK, &kept, NULL);
}

int job_mirror_ending(int status)
{
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	prctl(PR_SET_DUMPABLE, 0); /* our core file would replace the job's */
	raise_by_default(WTERMSIG(status));
	return 128 + WTERMSIG(status);
}
