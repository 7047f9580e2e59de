/* The capture thread: it drains the rings into the pipeline's inbox, and never touches a file. */
#pragma once

#include <stdatomic.h>

#include "collector/pipeline/pipeline.h"

struct capture_thread {
	struct pipeline_inputs *inputs;
	struct inbox *inbox;
	pthread_t thread;
	pthread_mutex_t lock;	/* the pipeline may flush while `wake_fd` is opened or closed */
	int wake_fd;		/* -1 unless the thread is running */
	uint64_t loading_until; /* by then the newest program has mapped its libraries */
	atomic_bool stopping, may_rest;
	_Atomic uint64_t wanted_watermark;
	_Atomic uint64_t cpu_ns;
};

/* Stopping a thread that is not running does nothing. */
void capture_thread_init(struct capture_thread *self, struct pipeline_inputs *inputs);
int capture_thread_start(struct capture_thread *self, struct inbox *inbox);
/* Makes the watermark pass `time` as soon as it can. Any thread may call it. */
void capture_thread_flush(struct capture_thread *self, uint64_t time);
/* Says whether samples may stay in their rings for longer than usual. */
void capture_thread_let_rest(struct capture_thread *self, bool may_rest);
/* Drains once more, and lets everything through the merge. */
void capture_thread_stop(struct capture_thread *self);
