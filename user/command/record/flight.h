/*
 * `record --last`: a rolling window, saved on SIGUSR2, and at a trigger or the end.
 *
 * Without --last every call here does nothing, and flight_snapshot() takes the whole recording.
 */
#pragma once

#include "command/common/debug_files.h"
#include "command/common/outputs.h"
#include "command/trigger/trigger.h"

/* What the window was asked for in one save, and what it held. */
struct window_report {
	uint64_t asked_ns, held_ns;
	uint64_t samples;
	uint64_t limit_bytes;
	const char *short_of; /* why it held less: "memory", "start" or "delay"; or NULL */
	const char *trigger;  /* the description of the one that fired, or NULL */
};

/* After flight_init(), parse `flight_options` into it, and `trigger_options` into `triggers`. */
struct flight {
	uint64_t last_ns;
	struct triggers triggers;

	struct session *session;
	struct outputs *outputs;
	const struct debug_files *debug;
	bool quiet;
	struct trigger_watch *watch;
	int signals, wake;	/* a signalfd, and an epoll descriptor over it and the triggers */
	VEC(uint64_t) requests; /* the times of the signals that wait for --after */
	struct trigger_firing fired; /* `time` is 0 until one has */
	unsigned int number;	     /* of the latest numbered save */
	int status;		     /* of the saves so far */
	struct window_report report; /* of the latest snapshot */
};

extern const struct cli_option flight_options[];

void flight_init(struct flight *flight, struct session *session, struct outputs *outputs,
		 const struct debug_files *debug);
/* After the session's collector is gone. */
void flight_deinit(struct flight *flight);

/* These print what went wrong and return an exit status. After session_settle(): */
int flight_settle(struct flight *flight, struct session_settings *settings);
/* Call it next, in the collecting process, since a trigger's event may be visible only to root. */
int flight_add_triggers(struct flight *flight, struct session_settings *settings);
/* Call it between session_init() and session_start(). */
int flight_start(struct flight *flight, bool quiet);

/* The time by which flight_step() should be called, unless session_wait() returns earlier. */
uint64_t flight_due(const struct flight *flight);
/* Makes the saves that SIGUSR2 asked for. False once a trigger has ended the recording. */
bool flight_step(struct flight *flight);

/* After session_stop(): makes the saves that are still due, and takes the last snapshot. */
int flight_snapshot(struct flight *flight, struct bd_profile **profile, struct bd_error *error);

/* Lets a command that a trigger has left running go on, for as long as it would have. */
void flight_await_command(struct flight *flight);
