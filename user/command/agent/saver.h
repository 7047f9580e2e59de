/* Saves a snapshot when a trigger fires. It writes one at a time, and obeys --snapshot-gap. */
#pragma once

#include "command/agent/collector_thread.h"

#define CAUSE_BYTES 640

struct saver {
	struct collector_thread *collector_thread;
	const struct saving_settings *settings;

	struct event *timer; /* pending during --after */
	bool writing;
	const char *word; /* for the file's name */
	char cause[CAUSE_BYTES];
	uint64_t fired_at, last_triggered;
	uint64_t triggers, held_back, saved, failed, removed;
};

int saver_init(struct saver *saver, struct event_base *base,
	       struct collector_thread *collector_thread, struct bd_error *error);
void saver_deinit(struct saver *saver);

/* `settings` is kept, not copied. */
void saver_configure(struct saver *saver, const struct saving_settings *settings);
void saver_trigger(struct saver *saver, const struct trigger_firing *firing);
/* For a signal, which --snapshot-gap does not hold back. */
void saver_ask(struct saver *saver);
/* Cuts --after short. */
void saver_flush(struct saver *saver);
