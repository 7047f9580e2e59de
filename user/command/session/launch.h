/*
 * The command that is run under the profiler.
 *
 * It is forked first, before we have threads, raised limits or signal settings for it to inherit,
 * and it waits to be released. If we end without releasing it, it exits and never runs.
 */
#pragma once

#include <limits.h>
#include <sys/signalfd.h>
#include <sys/types.h>

#include "backdraft.h"

/* The exit statuses that env, nice and timeout use. */
enum {
	STATUS_PROFILING_FAILED = 125,
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNAL_BASE = 128,
};

#define SCRIPT_START_BYTES 4096

/* A zeroed one stands for no command. */
struct launch {
	pid_t pid;
	int channel;	/* to the process, until it has been released */
	int supervisor; /* under --sudo, the socket to the command's parent; otherwise 0 */
	bool ended;
	int status; /* as a shell gives it, once the command has ended or failed to start */
	int signal; /* that ended it, or 0 */
	char script[SCRIPT_START_BYTES]; /* how the program begins, if it is a script */
	char program[PATH_MAX];		 /* the file that it will exec */
};

/*
 * Forks, changes to `user` (see account.h), and checks that the program can be found and run.
 * `streams` replace the standard ones, by number; a 0 leaves that one as it is.
 */
int launch_init(struct launch *launch, char *const *argv, const char *user, const int streams[3],
		struct bd_error *error);
/* Ends a process that was never released. */
void launch_deinit(struct launch *launch);

/*
 * Once the command has its own copies, closes the descriptors that we were started with, or a peer
 * would not notice when the command closes one. Standard error stays. Standard input and output
 * are left open on /dev/null, unless one is a terminal that the command did not get, as `streams`
 * tell. An output that writes to one of them has a duplicate, which stays.
 */
void launch_close_inherited(const int streams[3]);
/* Sets `program`, which a collector under --sudo does not know from launch_init(). */
void launch_find_program(struct launch *launch);
/* Returns once the program has been executed. Unless it is empty, `preload` joins LD_PRELOAD. */
int launch_release(struct launch *launch, const char *preload, struct bd_error *error);

/* Never blocks. */
bool launch_is_running(struct launch *launch);

/* Whether the command got the SIGINT that we did, as it does from a terminal. */
bool launch_shares_interrupt(const struct launch *launch, const struct signalfd_siginfo *ours);
/* Under --sudo, whether the user's job is in the background, which we cannot tell of ourselves. */
bool launch_is_in_background(const struct launch *launch);

/* Like Ctrl-C, signals the command and its descendants in our process group or in its own. */
void launch_signal(struct launch *launch, int number);
