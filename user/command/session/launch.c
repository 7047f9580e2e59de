#include "command/session/launch.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "command/common/caller.h"
#include "command/session/account.h"
#include "command/session/sudo_link.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

/* From the child: once when it is ready, and again only if the exec fails. */
struct child_outcome {
	int status;
	struct bd_error error;
	char script[SCRIPT_START_BYTES];
	char program[PATH_MAX];
};

/* The first byte of a message to the child. */
enum {
	ORDER_GO, /* the path of a library to preload may follow */
	ORDER_REPEAT_OUTCOME,
};

static int check_program(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return last_errno();
	if (S_ISDIR(status.st_mode))
		return -EISDIR;
	return access(path, X_OK) != 0 ? last_errno() : 0;
}

/* Searches as execvp() will, so that a missing program is known before the collector starts. */
static int find_program(const char *name, char path[PATH_MAX])
{
	const char *directory = getenv("PATH") ?: DEFAULT_PATH;
	int err = -ENOENT;

	snprintf(path, PATH_MAX, "%s", name);
	if (strchr(name, '/'))
		return check_program(name);
	do {
		int length = (int)strcspn(directory, ":"), found;

		snprintf(path, PATH_MAX, "%.*s%s%s", length, directory, length ? "/" : "", name);
		found = check_program(path);
		if (!found)
			return 0;
		if (found == -EACCES && access(path, F_OK) == 0)
			err = found;
		directory += length;
	} while (*directory++);
	return err;
}

static const char *cure_for_missing(const char *name, bool through_sudo)
{
	if (strchr(name, ' '))
		return "give the program and its arguments as separate words, or use `sh -c`";
	if (strchr(name, '/'))
		return "check its path";
	if (check_program(name) == 0)
		return "for the one in this directory, put ./ before its name";
	return through_sudo ? "check its spelling, or give its full path, since sudo changes PATH "
			      "(`record --sudo` does not)"
			    : "check its spelling, or give its full path";
}

static struct child_outcome refuse(const char *name, int err, const struct account *account,
				   bool through_sudo)
{
	struct child_outcome outcome = {.status = err == -ENOENT ? STATUS_NOT_FOUND
								 : STATUS_CANNOT_RUN};
	struct bd_error *error = &outcome.error;

	if (err == -ENOENT && find_program(name, (char[PATH_MAX]){0}) == 0)
		error_format(error, err,
			     "cannot run '%s': its interpreter was not found; check its #! line, "
			     "or the loader that `file` names",
			     name);
	else if (err == -ENOENT)
		error_format(error, err, "cannot run '%s': command not found; %s", name,
			     cure_for_missing(name, through_sudo));
	else if (err == -EACCES && account->differs)
		error_format(error, err,
			     "cannot run '%s' as user %s: %s; make it executable with chmod +x, or "
			     "choose another --user",
			     name, account->name, errno_text(err));
	else
		error_format(error, err, "cannot run '%s': %s; %s", name, errno_text(err),
			     err == -EACCES ? "make it executable with chmod +x"
					    : "name a program that this machine can run");
	return outcome;
}

static void read_script(const char *path, char script[SCRIPT_START_BYTES])
{
	AUTO_CLOSE int fd = open_regular_in_root(-1, path);

	if (fd < 0 || read(fd, script, SCRIPT_START_BYTES - 1) < 0 ||
	    !text_starts_with(script, "#!"))
		*script = 0;
}

static void send_outcome(int channel, const struct child_outcome *outcome)
{
	send(channel, outcome, sizeof(*outcome), MSG_NOSIGNAL);
	if (outcome->status)
		_exit(outcome->status);
}

/* A library that this user cannot read would only make the loader complain. */
static void add_preload(const char *library)
{
	const char *others = getenv("LD_PRELOAD");
	char *list;

	if (*library && access(library, R_OK) == 0 &&
	    asprintf(&list, "%s%s%s", library, others ? ":" : "", others ?: "") > 0) {
		setenv("LD_PRELOAD", list, 1);
		free(list);
	}
}

__attribute__((noreturn)) static void become_command(int channel, char *const *argv,
						     const struct account *account)
{
	bool through_sudo = caller_identify().through_sudo;
	struct child_outcome outcome = {0};
	char order[1 + PATH_MAX] = "", *path = outcome.program;
	ssize_t size;
	int err;

	if (account_enter(account, &outcome.error))
		outcome.status = STATUS_PROFILING_FAILED;
	else if ((err = find_program(argv[0], path)) != 0)
		outcome = refuse(argv[0], err, account, through_sudo);
	else
		read_script(path, outcome.script);
	do
		send_outcome(channel, &outcome);
	while ((size = TEMP_FAILURE_RETRY(read(channel, order, sizeof(order) - 1))) > 0 &&
	       *order == ORDER_REPEAT_OUTCOME);
	if (size > 0) {
		add_preload(order + 1);
		execvp(argv[0], argv);
		outcome = refuse(argv[0], last_errno(), account, through_sudo);
		send_outcome(channel, &outcome);
	}
	_exit(STATUS_PROFILING_FAILED);
}

/* The channel closes at a successful exec, which is as good as an outcome without an error. */
static int read_outcome(struct launch *launch, struct bd_error *error)
{
	struct child_outcome outcome = {0};

	if (TEMP_FAILURE_RETRY(read(launch->channel, &outcome, sizeof(outcome))) <= 0)
		return 0;
	memcpy(launch->script, outcome.script, sizeof(launch->script) - 1);
	memcpy(launch->program, outcome.program, sizeof(launch->program) - 1);
	if (!outcome.status)
		return 0;
	launch->status = outcome.status;
	return fail(error, outcome.error.code, "%.*s", (int)sizeof(outcome.error.message),
		    outcome.error.message);
}

int launch_init(struct launch *launch, char *const *argv, const char *user, const int streams[3],
		struct bd_error *error)
{
	struct account account;
	int err, ends[2];
	pid_t pid;

	*launch = (struct launch){.channel = -1, .status = STATUS_PROFILING_FAILED};
	err = account_find(user, &account, error);
	if (err)
		return err;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return fail(error, last_errno(), "cannot start '%s': %s; check `ulimit -n`",
			    argv[0], errno_text(-errno));
	pid = fork();
	err = pid < 0 ? last_errno() : 0;
	close(ends[pid > 0 ? 1 : 0]);
	for (int fd = STDIN_FILENO; pid == 0 && fd <= STDERR_FILENO; fd++)
		if (streams[fd])
			dup2(streams[fd], fd);
	if (pid == 0)
		become_command(ends[1], argv, &account);
	if (err) {
		close(ends[1]);
		return fail(error, err, "cannot start '%s': %s; check `ulimit -u`", argv[0],
			    errno_text(err));
	}
	/* Were it ignored, as our parent may have left it, the command's status would be lost. */
	signal(SIGCHLD, SIG_DFL);
	launch->pid = pid;
	launch->channel = ends[0];
	return read_outcome(launch, error);
}

void launch_deinit(struct launch *launch)
{
	if (!launch->pid || launch->channel < 0)
		return;
	close_fd(&launch->channel);
	/* It would leave by itself, unless it has been stopped. */
	if (launch->supervisor) {
		launch_signal(launch, SIGKILL);
	} else if (launch_is_running(launch)) {
		kill(launch->pid, SIGKILL);
		waitpid(launch->pid, NULL, 0);
	}
}

void launch_close_inherited(const int streams[3])
{
	CLEANUP(close_directory) DIR *listing = opendir("/proc/self/fd");
	AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; nothing >= 0 && fd <= STDOUT_FILENO; fd++)
		if (!streams[fd] || !isatty(fd))
			dup3(nothing, fd, O_CLOEXEC);
	/* Whatever we inherited has survived an exec; the others are our own files. */
	for (int fd; (fd = (int)proc_next_id(listing));)
		if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
			close(fd);
}

void launch_find_program(struct launch *launch)
{
	if (!*launch->program &&
	    send(launch->channel, &(char){ORDER_REPEAT_OUTCOME}, 1, MSG_NOSIGNAL) == 1)
		read_outcome(launch, NULL);
}

int launch_release(struct launch *launch, const char *preload, struct bd_error *error)
{
	char order[1 + PATH_MAX] = {ORDER_GO};
	int err;

	snprintf(order + 1, PATH_MAX, "%s", preload);
	send(launch->channel, order, 1 + strlen(order + 1), MSG_NOSIGNAL);
	err = read_outcome(launch, error);
	if (!err)
		close_fd(&launch->channel);
	return err;
}

/* If the supervisor is gone, the command's status is unknown, and that counts as our failure. */
static void read_supervisor(struct launch *launch)
{
	struct sudo_message message;
	int err;

	while (!launch->ended &&
	       (err = sudo_link_receive(launch->supervisor, &message)) != -EAGAIN) {
		launch->ended = err || message.kind == SUDO_ENDED;
		if (!launch->ended) {
			kill(getpid(), message.signal);
		} else if (!err) {
			launch->status = message.status;
			launch->signal = message.signal;
		}
	}
}

bool launch_is_running(struct launch *launch)
{
	pid_t reaped;
	int status;

	if (!launch->pid || launch->ended)
		return false;
	if (launch->supervisor) {
		read_supervisor(launch);
		return !launch->ended;
	}
	reaped = waitpid(launch->pid, &status, WNOHANG);
	if (reaped > 0) {
		launch->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
		launch->status =
			launch->signal ? STATUS_SIGNAL_BASE + launch->signal : WEXITSTATUS(status);
	}
	launch->ended = reaped != 0;
	return !launch->ended;
}

bool launch_shares_interrupt(const struct launch *launch, const struct signalfd_siginfo *ours)
{
	/* One that the supervisor got from anyone but the terminal comes from read_supervisor(). */
	if (launch->supervisor)
		return (pid_t)ours->ssi_pid != getpid();
	return ours->ssi_code == SI_KERNEL && getpgid(launch->pid) == getpgrp();
}

bool launch_is_in_background(const struct launch *launch)
{
	struct proc_stat process;

	return launch->supervisor && proc_stat_of(launch->pid, &process) &&
	       process.foreground > 0 && process.foreground != process.group;
}

typedef VEC(struct proc_stat) process_list;

static void list_processes(process_list *all)
{
	CLEANUP(close_directory) DIR *proc = opendir("/proc");
	struct proc_stat process;

	/* In another namespace's /proc the same numbers mean other processes. */
	if (!proc_stat_at(AT_FDCWD, "/proc/self/stat", &process) || process.pid != getpid())
		return;
	for (uint32_t pid; (pid = proc_next_id(proc));)
		if (proc_stat_of(pid, &process) && vec_push(all, process))
			return;
}

/* SIGCONT follows, so that a stopped process acts on it. */
static void deliver(pid_t pid, int number)
{
	kill(pid, number);
	kill(pid, SIGCONT);
}

/* Parents come first, so that a shell does not go on to its next line when a child dies. */
static void signal_below(process_list *all, pid_t parent, pid_t own_group, int number)
{
	vec_for_each(process, all) {
		if (process->parent != parent)
			continue;
		process->parent = -1;
		if (process->group == getpgrp() || process->group == own_group)
			deliver(process->pid, number);
		signal_below(all, process->pid, own_group, number);
	}
}

/*
 * killpg() cannot be used: the command shares our process group so that it can use the terminal,
 * and our parent and the rest of a pipeline may be in that group too.
 */
void launch_signal(struct launch *launch, int number)
{
	AUTO_VEC process_list all = {0};

	if (launch->supervisor) {
		sudo_link_send(launch->supervisor, (struct sudo_message){SUDO_SIGNAL, 0, number});
	} else if (launch_is_running(launch)) {
		/* Beforehand, since the children of an ended process are no longer its own. */
		list_processes(&all);
		deliver(launch->pid, number);
		signal_below(&all, launch->pid, launch->pid, number);
	}
}
