/* The capture thread: it drains the rings into the pipeline's inbox, and never touches a file. */
#pragma once

#include <stdatomic.h>

#include "collector/pipeline/pipeline.h"

struct capture_thread {
	struct capture *capture;
	struct aux_capture *aux; /* may be NULL */
	struct inbox *inbox;
	struct mailbox *mailbox;
	/* With this many bytes in the inbox, samples stay in their rings, where loss is counted. */
	size_t backlog_max;
	uint64_t full_rate; /* samples a second, if every CPU is busy */
	bool live;	    /* the embedder waits for each record */

	pthread_t thread;
	bool running;
	int wake_fd;
	uint64_t loading_until; /* by then the newest program has mapped its libraries */
	atomic_bool stopping;
	_Atomic uint64_t wanted_watermark;
	_Atomic uint64_t cpu_ns;
};

/* Initializes it and starts it. The other functions do nothing to one that is only zeroed. */
int capture_thread_start(struct capture_thread *self, const struct pipeline_options *options,
			 struct inbox *inbox);
/* Makes the watermark pass `time` as soon as it can. */
void capture_thread_hurry(struct capture_thread *self, uint64_t time);
/* Drains once more, and lets everything through the merge. */
void capture_thread_stop(struct capture_thread *self);
