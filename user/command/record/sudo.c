#include "command/record/sudo.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/wait.h>

#include "base/file.h"
#include "command/common/caller.h"
#include "command/common/message.h"
#include "command/session/sudo_link.h"

/* Marks the collector. The link's name follows, unless there is no command. */
#define LINK_OPTION "--sudo-link="

enum {
	WORD_SUDO,
	WORD_DASHES,
	WORD_PROGRAM,
	WORD_SUBCOMMAND,
	WORD_LINK,
	WORD_ARGUMENTS,
};

struct supervisor {
	struct launch launch;
	pid_t sudo; /* 0 once it has ended */
	int signals, listener, link, interrupt[2];
	int status;
	bool has_told_end;
};

const struct cli_option sudo_options[] = {
	{"sudo", 0, NULL,
	 "run the collector alone through sudo, so that the command keeps your PATH and the rest "
	 "of your environment",
	 OPTION(flag, struct sudo, wanted)},
	{0},
};

/*
 * Goes on in a child, and lets sudo end when the descriptor returned is closed. A sudo that stayed
 * would take the command's input for a terminal of its own, once the job had been suspended.
 */
static int leave_sudo(void)
{
	int ends[2];
	pid_t child;
	char none;

	if (pipe2(ends, O_CLOEXEC) != 0 || (child = fork()) < 0)
		return last_errno();
	close(ends[child ? 1 : 0]);
	if (child)
		_exit(TEMP_FAILURE_RETRY(read(ends[0], &none, 1)) != 0);
	setsid();
	return ends[1];
}

static void tell_exit_status(int status, void *link)
{
	sudo_link_send((int)(intptr_t)link, (struct sudo_message){SUDO_EXITING, status, 0});
}

static int join_supervisor(struct sudo *sudo, const char *name)
{
	AUTO_CLOSE int holds_sudo = leave_sudo();
	int fds[SUDO_FD_COUNT];
	pid_t command = 0;
	int link = holds_sudo < 0 ? holds_sudo
				  : sudo_link_connect(name, caller_identify().uid, &command, fds);

	if (link < 0) {
		print_error("cannot reach the backdraft that called sudo: %s; run `sudo backdraft "
			    "record` without --sudo",
			    errno_text(link));
		return STATUS_PROFILING_FAILED;
	}
	on_exit(tell_exit_status, (void *)(intptr_t)link);
	dup2(fds[SUDO_FD_OUTPUT], STDOUT_FILENO);
	dup2(fds[SUDO_FD_ERRORS], STDERR_FILENO);
	close(fds[SUDO_FD_OUTPUT]);
	close(fds[SUDO_FD_ERRORS]);
	sudo->launch = (struct launch){.pid = command,
				       .channel = fds[SUDO_FD_CHANNEL],
				       .supervisor = link,
				       .status = STATUS_PROFILING_FAILED};
	return STATUS_OK;
}

int sudo_init(struct sudo *sudo, int *argc, char **argv)
{
	if (*argc > 1 && text_starts_with(argv[1], LINK_OPTION)) {
		const char *name = argv[1] + strlen(LINK_OPTION);

		sudo->is_collector = true;
		memmove(argv + 1, argv + 2, --*argc * sizeof(*argv));
		return *name ? join_supervisor(sudo, name) : STATUS_OK;
	}
	sudo->words = calloc(WORD_ARGUMENTS + *argc, sizeof(*argv));
	if (!sudo->words)
		return failure_no_memory();
	sudo->words[WORD_SUDO] = "sudo";
	sudo->words[WORD_DASHES] = "--";
	sudo->words[WORD_SUBCOMMAND] = argv[0];
	memcpy(sudo->words + WORD_ARGUMENTS, argv + 1, *argc * sizeof(*argv));
	return STATUS_OK;
}

void sudo_deinit(struct sudo *sudo)
{
	free(sudo->words);
}

/* Returns only if it fails, which it has then said. */
static void become_sudo(char **words, const char *link_name)
{
	char program[PATH_MAX] = "", link[sizeof(LINK_OPTION) + SUDO_LINK_NAME_MAX];

	snprintf(link, sizeof(link), LINK_OPTION "%s", link_name);
	words[WORD_PROGRAM] = program;
	words[WORD_LINK] = link;
	if (readlink("/proc/self/exe", program, sizeof(program) - 1) > 0)
		execvp(words[WORD_SUDO], words);
	print_error("cannot run sudo: %s; run backdraft as root, without --sudo",
		    errno_text(last_errno()));
	words[WORD_PROGRAM] = words[WORD_LINK] = NULL;
}

/* Input is the command's. sudo takes a pipe as the sign to leave the terminal's input alone. */
static void give_up_input(void)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) == 0)
		dup2(ends[0], STDIN_FILENO);
}

static int start_sudo(struct supervisor *supervisor, char **words)
{
	char name[SUDO_LINK_NAME_MAX];
	sigset_t before;

	supervisor->listener = sudo_link_listen(name);
	if (supervisor->listener < 0)
		return supervisor->listener;
	sigprocmask(SIG_BLOCK, NULL, &before);
	supervisor->signals = signals_open(session_with_stop_signals(SIGNAL_SET(SIGUSR2, SIGCHLD)));
	if (supervisor->signals < 0 || pipe2(supervisor->interrupt, O_CLOEXEC | O_NONBLOCK) != 0 ||
	    (supervisor->sudo = fork()) < 0)
		return last_errno();
	if (supervisor->sudo == 0) {
		sigprocmask(SIG_SETMASK, &before, NULL);
		give_up_input();
		become_sudo(words, name);
		_exit(STATUS_PROFILING_FAILED);
	}
	return 0;
}

/* From here on the collector releases the command, or ends it by closing the channel. */
static void accept_collector(struct supervisor *supervisor)
{
	const int fds[SUDO_FD_COUNT] = {STDOUT_FILENO, STDERR_FILENO, supervisor->launch.channel,
					supervisor->interrupt[0]};

	supervisor->link = sudo_link_accept(supervisor->listener, supervisor->launch.pid, fds);
	if (supervisor->link < 0)
		return;
	close_fd(&supervisor->listener);
	close_fd(&supervisor->launch.channel);
	launch_close_inherited((const int[3]){0});
}

static void pass_signals_on(struct supervisor *supervisor)
{
	struct signalfd_siginfo info;

	while (read(supervisor->signals, &info, sizeof(info)) == sizeof(info)) {
		int number = (int)info.ssi_signo;

		if (number == SIGCHLD)
			continue;
		if (number == SIGINT && info.ssi_code == SI_KERNEL)
			write_all(supervisor->interrupt[1], "", 1);
		else if (supervisor->link >= 0)
			sudo_link_send(supervisor->link,
				       (struct sudo_message){SUDO_RAISE, 0, number});
		else if (supervisor->sudo)
			kill(supervisor->sudo, number);
	}
}

static void serve_collector(struct supervisor *supervisor)
{
	struct launch *launch = &supervisor->launch;
	struct sudo_message message;
	int err;

	while (!(err = sudo_link_receive(supervisor->link, &message))) {
		if (message.kind == SUDO_SIGNAL)
			launch_signal(launch, message.signal);
		else
			supervisor->status = message.status;
	}
	if (err != -EAGAIN) {
		close_fd(&supervisor->link);
	} else if (!supervisor->has_told_end && !launch_is_running(launch)) {
		sudo_link_send(supervisor->link,
			       (struct sudo_message){SUDO_ENDED, launch->status, launch->signal});
		supervisor->has_told_end = true;
	}
}

static bool sudo_is_running(struct supervisor *supervisor)
{
	int status = 0;

	if (supervisor->sudo && waitpid(supervisor->sudo, &status, WNOHANG) != 0) {
		supervisor->sudo = 0;
		if (WIFSIGNALED(status) && supervisor->listener >= 0)
			supervisor->status = STATUS_SIGNAL_BASE + WTERMSIG(status);
	}
	return supervisor->sudo;
}

/* Returns the exit status, which the collector has worked out. */
static int supervise(struct supervisor *supervisor)
{
	supervisor->status = STATUS_PROFILING_FAILED;
	while (sudo_is_running(supervisor) || supervisor->link >= 0) {
		struct pollfd watched[] = {{supervisor->listener, POLLIN, 0},
					   {supervisor->link, POLLIN, 0},
					   {supervisor->signals, POLLIN, 0}};

		poll(watched, ARRAY_SIZE(watched), -1);
		if (watched[0].revents)
			accept_collector(supervisor);
		pass_signals_on(supervisor);
		if (supervisor->link >= 0)
			serve_collector(supervisor);
	}
	return supervisor->status;
}

static void supervisor_deinit(struct supervisor *supervisor)
{
	launch_deinit(&supervisor->launch);
	close_fd(&supervisor->signals);
	close_fd(&supervisor->listener);
	close_fd(&supervisor->link);
	close_fd(&supervisor->interrupt[0]);
	close_fd(&supervisor->interrupt[1]);
}

/* sudo logs its command line, and the collector needs no more than the program's name. */
static void drop_arguments(char **words, char *const *command)
{
	char **end = words + WORD_ARGUMENTS;

	while (*end)
		end++;
	while (*++command)
		*--end = NULL;
}

static int run_as_supervisor(char **words, const struct session_settings *settings)
{
	CLEANUP(supervisor_deinit)
	struct supervisor supervisor = {
		.signals = -1, .listener = -1, .link = -1, .interrupt = {-1, -1}};
	struct bd_error error;
	int err;

	if (launch_init(&supervisor.launch, settings->command, NULL, settings->command_streams,
			&error)) {
		failure(&error);
		return supervisor.launch.status;
	}
	drop_arguments(words, settings->command);
	err = start_sudo(&supervisor, words);
	if (!err)
		return supervise(&supervisor);
	print_error("cannot start sudo: %s; check `ulimit -n` and `ulimit -u`", errno_text(err));
	return STATUS_PROFILING_FAILED;
}

int sudo_settle(struct sudo *sudo, struct session_settings *settings)
{
	settings->launched = sudo->launch.pid ? &sudo->launch : NULL;
	if (sudo->wanted && settings->user)
		return usage_error("record", "--sudo runs the command as you: leave out --user");
	if (!sudo->wanted || sudo->is_collector || geteuid() == 0)
		return STATUS_OK;
	if (settings->command)
		return run_as_supervisor(sudo->words, settings) ?: STATUS_DONE;
	become_sudo(sudo->words, "");
	return STATUS_FAILED;
}

/* For the signal handlers. */
static struct launch *held_command;

__attribute__((noreturn)) static void give_up(int number)
{
	int status = STATUS_SIGNAL_BASE + number;

	sudo_link_send(held_command->supervisor, (struct sudo_message){SUDO_SIGNAL, 0, SIGKILL});
	sudo_link_send(held_command->supervisor, (struct sudo_message){SUDO_EXITING, status, 0});
	_exit(status);
}

static void on_signal_while_waiting(int number)
{
	struct sudo_message message;
	int err, before = errno;

	if (number != SIGCHLD)
		give_up(number);
	while ((err = sudo_link_receive(held_command->supervisor, &message)) != -EAGAIN) {
		if (err)
			give_up(SIGHUP);
		/* A command that has ended cannot be run, and there is no window to save yet. */
		if (message.kind == SUDO_ENDED || message.signal != SIGUSR2)
			give_up(message.signal ?: SIGHUP);
	}
	errno = before;
}

void sudo_begin_waiting(struct sudo *sudo)
{
	struct sigaction action = {.sa_handler = on_signal_while_waiting, .sa_flags = SA_RESTART};

	if (!sudo->launch.supervisor)
		return;
	held_command = &sudo->launch;
	sigfillset(&action.sa_mask);
	sigaction(SIGINT, &action, &sudo->interrupt_action);
	sigaction(SIGCHLD, &action, NULL);
	/* For the messages that are there already. */
	raise(SIGCHLD);
}

void sudo_end_waiting(struct sudo *sudo)
{
	if (!sudo->launch.supervisor)
		return;
	signal(SIGCHLD, SIG_DFL);
	sigaction(SIGINT, &sudo->interrupt_action, NULL);
	held_command = NULL;
}
