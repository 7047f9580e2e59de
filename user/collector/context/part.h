/*
 * The lifecycle of the pipeline's parts. A part's `_init` function stores its arguments, cannot
 * fail, and returns a `struct part`: its entry in the table in pipeline/parts.c. It must not use
 * the other parts that it is given, which may not have been initialized yet.
 *
 * The pipeline calls each hook on all parts in the table's order, in which a part comes before
 * those that it uses. Hooks get `self`, and all but `remap` may be NULL. `start` and `deinit` run
 * while the pipeline's thread does not, and the others run on that thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct bd_stats;
struct record;
struct selection;

struct part {
	void *self;
	/* Does the set-up that can fail or that starts a job. Returns 0 or a negative errno. */
	int (*start)(void *self);
	/* Whether sampling may begin. Until it may, the part has a job under way or wants one. */
	bool (*is_ready)(const void *self);
	/* Sampling has just begun. */
	void (*begin)(void *self);
	/* Sees each record other than a sample on arrival, while what it describes still exists. */
	void (*peek)(void *self, const struct record *record);
	/* Starts the jobs for what it has peeked at. These cannot wait until samples are walked. */
	void (*after_peek)(void *self);
	/* Sees metadata in order of time, after the address spaces have been updated. */
	void (*apply)(void *self, const struct record *record);
	/* A process or a cgroup has become a target, and its threads have yet to be found. */
	void (*target_added)(void *self);
	/* Starts the jobs that are due, and wakes samples that have waited too long. Each round. */
	void (*poll)(void *self);
	/* Whether the part has a timer running, and so needs a round within milliseconds. */
	bool (*is_busy)(const void *self);
	/* Whether the part must see samples while their processes still run, and so promptly. */
	bool (*wants_fresh_samples)(const void *self);
	/* Updates its figures, in the profile and in `stats`. */
	void (*publish)(void *self, struct bd_stats *stats);
	/* Passes on what the round has produced. It comes last, to include the published losses. */
	void (*flush)(void *self);
	/* Forgets what is no longer needed, once a second. The merge has come as far as `time`. */
	void (*prune)(void *self, uint64_t time);
	/*
	 * The profile is about to be replaced by `selection`. Translates or drops every index of a
	 * frame, stack, task, module or string. A part with none uses part_has_no_indexes.
	 */
	void (*remap)(void *self, struct selection *selection);
	/* Sampling ended at `time`, and every sample has been walked. Completes the profile. */
	void (*end)(void *self, uint64_t time);
	/* No job will finish any more. It is called even if `start` has failed, or has not run. */
	void (*deinit)(void *self);
};

/* The return type of a part's `_init`. Leaving the part out of the table does not compile. */
#define PART __attribute__((warn_unused_result)) struct part

static inline void part_has_no_indexes(void *self __attribute__((unused)),
				       struct selection *selection __attribute__((unused)))
{
}
