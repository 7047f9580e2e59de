/*
 * Keeps the agent's history: every few seconds, it takes a slice and has it written. While the disk
 * is slow no further slice is taken, so the window is the only buffer.
 */
#pragma once

#include "command/agent/collector_thread.h"
#include "command/history/store.h"

enum history_loss {
	HISTORY_SLOW_DISK,
	HISTORY_FULL_DISK,
	HISTORY_LOCKED,
	HISTORY_UNWRITABLE,
	HISTORY_LOSSES,
};

/* A word for metrics. */
const char *history_loss_name(enum history_loss loss);

struct shared_store;

struct history {
	struct collector_thread *collector_thread;
	struct event *timer;
	struct shared_store *store; /* NULL if no history is kept */
	uint64_t limit;
	unsigned int under_way;
	bool resumes;		/* the next slice is the first since history was turned on */
	int failure;		/* of the last slice */
	uint64_t written_until; /* on the monotonic clock */
	uint64_t written_samples;
	struct slice_gap given_up[HISTORY_LOSSES];
	struct history_upkeep upkeep;
};

int history_init(struct history *history, struct event_base *base,
		 struct collector_thread *collector_thread, struct bd_error *error);
void history_deinit(struct history *history);

/* A failure to find memory leaves the history off, with a warning. */
void history_configure(struct history *history, const struct saving_settings *settings);
/* Takes a slice now, as before the collector is replaced. */
void history_flush(struct history *history);
/* Takes the last slice, finishes the open file, and gives up the lock. */
void history_stop(struct history *history);

/* The directory from which routes may read; NULL if there is none, or it is another agent's. */
const char *history_path(const struct history *history);
