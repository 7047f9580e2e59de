/*
 * `record --sudo`. This process forks the command as it would anyway, and so with all that the
 * user gave it. Then it has sudo run the same command line, less the command's arguments, which
 * collects. See sudo_link.h.
 */
#pragma once

#include <signal.h>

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
 * Before the options are parsed. In the collector, it takes the supervisor's word off the command
 * line and its standard output and error over. Returns an exit status.
 */
int sudo_init(struct sudo *sudo, int *argc, char **argv);
void sudo_deinit(struct sudo *sudo);

/* After they are parsed. STATUS_OK if this process is to collect; otherwise the run is over. */
int sudo_settle(struct sudo *sudo, struct session_settings *settings);

/*
 * Around what may block before the session hears the supervisor. Between the two, the collector and
 * the held command end at once if the supervisor is asked to stop, or is killed.
 */
void sudo_begin_waiting(struct sudo *sudo);
void sudo_end_waiting(struct sudo *sudo);
