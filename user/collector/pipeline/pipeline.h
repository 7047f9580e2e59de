/* The pipeline's thread: it merges the records by time, and keeps the profile. */
#pragma once

#include "binary/identify.h"
#include "collector/context/inbox.h"
#include "collector/modules/naming.h"
#include "collector/pipeline/aux_chunks.h"
#include "collector/pipeline/ledgers.h"
#include "collector/pipeline/rates.h"
#include "collector/pipeline/recorder.h"
#include "collector/pipeline/window.h"
#include "collector/stacks/walker.h"
#include "merge/merge.h"

struct pipeline_options {
	struct capture *capture;
	struct aux_chunks aux; /* its first three fields */
	struct mailbox *mailbox;
	/* These three are taken over, also on failure. */
	struct bd_profile *profile;
	struct container_names *names;
	int recording_fd; /* or -1 */
	/* These must outlive the pipeline. */
	const struct event_spec *events;      /* as in the profile */
	struct occurrence_queue *occurrences; /* NULL if nothing is live */
	const struct target_list *targets;
	struct labelling *labelling;
	struct resolver *resolver; /* may be NULL */
	const char *const *debug_dirs;
	uint32_t label_hierarchy;
	bool no_dwarf, jvm_attach, keep_interpreter, live_processes;
	uint64_t full_rate; /* samples a second, if every CPU is busy */
	uint64_t window_ns, window_bytes, waiting_bytes;
};

struct pipeline;

/* Work for the pipeline's thread. `step` is called after each round, until it returns true. */
struct request {
	bool (*step)(struct pipeline *pipeline, struct request *request);
	int status;
};

struct pipeline {
	struct inbox inbox;
	pthread_t thread;
	bool running;

	/* From here on, for its own thread alone. */
	struct context context;
	struct merge merge;
	uint64_t watermark;
	struct request *request;
	bool sampling;
	uint64_t last_tidied;
	struct spaces spaces;
	struct identifier identifier;
	struct module_cache modules;
	struct naming naming;
	struct jit jit;
	struct interpreters interpreters;
	struct kernel_frames kernel;
	struct cgroups cgroups;
	struct tasks tasks;
	struct resync resync;
	struct unwind_workers workers;
	struct walker walker;
	struct ledgers ledgers;
	struct recorder recorder;
	struct waits waits;
	struct live live;
	struct window window;
	struct aux_chunks aux;
	struct rates rates;

	pthread_mutex_t stats_lock;
	struct bd_stats stats;
};

int pipeline_create(const struct pipeline_options *options, struct pipeline **pipeline);
/* NULL is allowed. */
void pipeline_destroy(struct pipeline *pipeline);

/* Blocks until the request is done, and returns its status. */
int pipeline_run(struct pipeline *pipeline, struct request *request);
/* As of the last round. */
struct bd_stats pipeline_stats(struct pipeline *pipeline);
