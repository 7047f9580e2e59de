/*
 * One run of the collector on behalf of a subcommand: its targets, the command if there is one,
 * and everything that can end it.
 *
 *	session_init(), session_start(), session_wait() while it is true, session_stop(),
 *	then whatever uses the results, and session_finish() for the exit status.
 *
 * From session_init() on, SIGINT, SIGTERM and SIGHUP are blocked, so none can cut saving short.
 */
#pragma once

#include <poll.h>

#include "command/common/signals.h"
#include "command/session/event_options.h"
#include "command/session/launch.h"
#include "command/session/targets.h"

struct session_settings {
	struct targets targets;
	struct bd_options collector;
	struct chosen_events events;
	uint64_t duration_ns;
	const char *user;
	char **command;		       /* NULL for none */
	int command_streams[3];	       /* as launch_init() takes them */
	const struct launch *launched; /* the command, if --sudo has forked it already */
};

#define TARGETS_TITLE "Targets, which may be repeated and combined"

/* All three tables are parsed into `struct session_settings`. The last has -d and --user. */
extern const struct cli_option target_options[];
extern const struct cli_option sampling_options[];
extern const struct cli_option run_options[];

/* Fills in the defaults. Prints a contradiction as an error of `command`; returns a status. */
int session_settle(struct session_settings *settings, const char *command);
/* Gives a new collector its events and its targets. Without a target, it samples `command`. */
int session_configure(const struct session_settings *settings, pid_t command,
		      struct bd_collector *collector, struct bd_error *error);

enum session_end {
	SESSION_RUNNING,
	SESSION_EXITED, /* the command, or all the processes of -p */
	SESSION_TIME_UP,
	SESSION_SIGNALLED,
	SESSION_BROKEN,
};

struct session {
	const struct session_settings *settings;
	struct bd_collector *collector;
	struct launch launch;
	char subject[160];	    /* what is sampled, as clean text */
	VEC(struct pollfd) watched; /* the signals, the collector, then each live process of -p */
	uint64_t started_at, stopped_at;
	enum session_end end;
	int unshared_signal; /* the ending signal, unless the command got it too; or 0 */
	bool collector_is_lent;
	uint64_t kill_at; /* when the command's time to end runs out, or 0 */

	/* The subcommand may set these after session_init(). */
	bool writes_no_file; /* no file is created after session_start() */
	int wake_fd;	     /* session_wait() returns early while it is readable; 0 for none */
	void (*on_suspend)(struct session *session, bool suspending); /* around Ctrl-Z */
};

/* session_init() does this; so must a subcommand that makes its own collector. */
void session_raise_descriptor_limit(void);

/* Returns `signals`, and with them those that ask a session to stop and save. */
sigset_t session_with_stop_signals(sigset_t signals);

/*
 * These two print any error, and return an exit status. Starting drops privileges, so there must be
 * no other thread yet.
 */
int session_init(struct session *session, const struct session_settings *settings);
int session_start(struct session *session);
void session_deinit(struct session *session);

/* Runs the collector's callbacks until the time `until`. False once the session should stop. */
bool session_wait(struct session *session, uint64_t until);
/* While another thread has the collector, session_wait() leaves it alone. */
void session_lend_collector(struct session *session, bool lent);
/* Ends sampling, and asks a command that is still running to end. */
void session_stop(struct session *session);
/* The same, but if nothing has ended the session yet, it ends as if its time were up. */
void session_quit(struct session *session);
/* After an early session_stop(), lets the command run until the session would have ended. */
void session_await_command(struct session *session);
/* Waits briefly for a command that is ending, so that its output comes before our summary. */
void session_linger(struct session *session);
/* Waits for the command. Returns our exit status, given that of what was done with the results. */
int session_finish(struct session *session, int status);

/* With a command, status 1 would look like the command's, so our own failure becomes 125. */
int session_status(const struct session_settings *settings, int status);
