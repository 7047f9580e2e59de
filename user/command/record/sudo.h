/*
 * `record --sudo`. This process stays unprivileged and forks the command, which therefore keeps the
 * user's environment. It then has sudo run a second backdraft, which collects. That one gets the
 * same command line without the command's arguments. sudo_link.h connects the two.
 */
#pragma once

#include "command/session/session.h"

struct sudo {
	bool wanted;
	bool is_collector;    /* this is the process that sudo started */
	char **words;	      /* sudo's command line, with the subcommand's before it was parsed */
	struct launch launch; /* in the collector: the supervisor's command, if there is one */
	struct sigaction interrupt_action; /* from before sudo_begin_waiting() */
};

/* Parsed into `struct sudo`. */
extern const struct cli_option sudo_options[];

/*
 * Before the options are parsed. In the collector, it removes --sudo-link from the command line,
 * and takes over the supervisor's standard output and error. Returns an exit status.
 */
int sudo_init(struct sudo *sudo, int *argc, char **argv);
void sudo_deinit(struct sudo *sudo);

/* After they are parsed. STATUS_OK if this process is to collect; otherwise the run is over. */
int sudo_settle(struct sudo *sudo, struct session_settings *settings);

/*
 * Call these around anything that may block before the session starts. In between, the collector
 * and the waiting command end at once if the supervisor is asked to stop, or is killed.
 */
void sudo_begin_waiting(struct sudo *sudo);
void sudo_end_waiting(struct sudo *sudo);
