/*
 * The pipeline's thread merges the records by time, and keeps the profile. It works in rounds: it
 * takes what has arrived in its inbox, passes each record that the merge releases to the parts that
 * need it, and then polls, publishes and flushes all parts. The table of parts is in parts.c.
 */
#pragma once

#include "collector/context/inbox.h"
#include "collector/memory/probing.h"
#include "collector/modules/naming.h"
#include "collector/pipeline/address_spaces.h"
#include "collector/pipeline/aux_chunks.h"
#include "collector/pipeline/ledgers.h"
#include "collector/pipeline/rates.h"
#include "collector/pipeline/recorder.h"
#include "collector/pipeline/window.h"
#include "collector/plan/plan.h"
#include "collector/stacks/walker.h"
#include "merge/merge.h"

/* What the pipeline and the capture thread work with. The collector owns it, and outlives both. */
struct pipeline_inputs {
	struct plan plan;
	struct capture *capture;
	struct aux_capture *aux; /* NULL without hardware trace */
	struct capture_thread *capture_thread;
	struct mailbox mailbox;
	struct labelling labelling;
	int recording_fd; /* the recorder takes the descriptor, unless it is -1 */
};

struct pipeline {
	struct inbox inbox;
	struct capture_thread *capture_thread; /* may be NULL */
	pthread_t thread;
	bool running;

	pthread_mutex_t stats_lock;
	struct bd_stats stats;

	/* Only the pipeline's thread uses the rest. */
	struct context context;
	struct merge merge;
	struct rates rates;
	struct request request;
	uint64_t last_pruned;

	struct address_spaces spaces;
	struct module_cache modules;
	struct naming naming;
	struct runtimes runtimes;
	struct interpreters interpreters;
	struct kernel_frames kernel;
	struct cgroups cgroups;
	struct tasks tasks;
	struct resync resync;
	struct lookahead ahead;
	struct walker walker;
	struct ledgers ledgers;
	struct recorder recorder;
	struct summing summing;
	struct waits waits;
	struct heaps heaps;
	struct probing probing;
	struct live live;
	struct window window;
	struct aux_chunks aux;
};

int pipeline_create(struct pipeline_inputs *inputs, struct pipeline **pipeline);
/* Fills in the table of parts. Only pipeline_create() calls it. */
void pipeline_init_parts(struct pipeline *pipeline, struct pipeline_inputs *inputs);
/* NULL is allowed. */
void pipeline_destroy(struct pipeline *pipeline);

/* Blocks until the request is done, and returns its status. */
int pipeline_run(struct pipeline *pipeline, request_step_fn *step, void *arg);
/* Any thread. The figures are those of the last round that published any. */
struct bd_stats pipeline_stats(struct pipeline *pipeline);
