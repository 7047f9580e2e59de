/* The capture thread: it drains the rings into the pipeline's inbox, and never touches a file. */
#pragma once

#include <stdatomic.h>

#include "capture/aux/capture.h"
#include "collector/context/inbox.h"
#include "collector/context/messages.h"

struct capture_thread {
	struct capture *capture;
	struct aux_capture *aux; /* may be NULL */
	struct inbox *inbox;
	struct mailbox *mailbox;
	/* Past this many bytes the samples stay in their rings, where what is overwritten is
	 * counted. */
	size_t backlog_max;
	uint64_t full_rate; /* samples a second, if every CPU is busy */
	bool live;	    /* someone waits for each record */

	pthread_t thread;
	bool running;
	int wake_fd;
	uint64_t loading_until; /* by then the newest program has mapped its libraries */
	atomic_bool stopping;
	_Atomic uint64_t wanted_watermark;
	_Atomic uint64_t cpu_ns;
};

/* The fields before `thread` must be set. */
int capture_thread_start(struct capture_thread *capture_thread);
/* Has the watermark pass `time` as soon as it can. */
void capture_thread_hurry(struct capture_thread *capture_thread, uint64_t time);
/* Drains once more, and lets everything through the merge. It need not be running. */
void capture_thread_stop(struct capture_thread *capture_thread);
