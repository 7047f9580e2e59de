/*
 * The thread that owns the agent's collector. Taking a snapshot can wait for names, and writing one
 * can wait for a disk, so neither happens on the event loop. The loop submits a job, this thread
 * takes its snapshot, a pool does its work, and the loop then finishes it.
 */
#pragma once

#include <event2/event.h>

#include "base/pool.h"
#include "command/agent/source.h"

struct snapshot_job;

/* Jobs wait only for those in their own lane, so a disk that hangs holds up no other. */
enum lane {
	LANE_WINDOW,
	LANE_HISTORY, /* jobs that read it */
	LANE_SLICES,  /* each job's profile is the next slice for the history, whatever its span */
	LANES,
};

struct snapshot_job_type {
	/* On a thread of the pool, once there is a profile. Returns 0 or a negative errno. */
	int (*work)(struct snapshot_job *snapshot);
	/* On the event loop, also after a failure. */
	void (*finish)(struct snapshot_job *snapshot);
	/* Frees what the job points to, on any thread. May be NULL. */
	void (*deinit)(struct snapshot_job *snapshot);
};

/* It must be the first member of a struct that was allocated with calloc(). */
struct snapshot_job {
	struct job job;
	struct snapshot_job *next;
	const struct snapshot_job_type *type;
	enum lane lane;
	uint64_t from, to;	/* `to` is excluded; 0 for no bound */
	_Atomic bool abandoned; /* if set, the job may skip its work and give -ECANCELED */
	bool has_no_target;	/* all targets had ended when the profile was taken */
	struct bd_profile *profile;
	struct slice_gap gap; /* before a slice */
	int status;
	struct bd_error error;
};

void snapshot_job_destroy(struct snapshot_job *snapshot);
/* Keeps only what passes `filter` in the job's profile. */
int snapshot_job_filter(struct snapshot_job *snapshot, const struct bd_filter *filter);
/* Fails with -ESRCH if every target has ended, and the filter's span of time has no samples. */
int snapshot_job_expect_target(struct snapshot_job *snapshot, const struct bd_filter *filter);

struct collector_thread_state {
	struct target_watch_state targets;
	struct bd_stats stats;
	uint64_t time;		 /* at which the thread last looked */
	struct bd_error failure; /* its code is 0 while collecting works */
};

/* Called once, on the event loop, when collecting has failed. */
typedef void collector_failure_fn(void *context, const struct bd_error *failure);

struct collector_thread;

int collector_thread_create(struct event_base *base, collector_failure_fn *on_failure,
			    void *context, struct collector_thread **thread,
			    struct bd_error *error);
/* Jobs that have not finished never will. NULL is allowed. */
void collector_thread_destroy(struct collector_thread *thread);

/* Takes the first source over, also on failure. */
int collector_thread_start(struct collector_thread *thread, struct agent_source *source,
			   struct bd_error *error);
/* Takes a new source over. Earlier jobs use the previous one, unless they read the history. */
void collector_thread_switch(struct collector_thread *thread, struct agent_source *source);

/* Takes the job over. */
void collector_thread_submit(struct collector_thread *thread, struct snapshot_job *snapshot);
bool collector_thread_is_idle(const struct collector_thread *thread);
struct collector_thread_state collector_thread_state(struct collector_thread *thread);
