/*
 * Takes records from the merge a few turns early, and has the CPU fetch what each sample will need.
 * With thousands of processes, a sample would otherwise spend most of its time waiting for memory.
 */
#pragma once

#include "collector/tasks/tasks.h"
#include "merge/merge.h"
#include "process/spaces.h"

#define LOOKAHEAD_TURNS 4

/* Zeroed, but for the first four. It must be run to its end. */
struct lookahead {
	struct merge *merge;
	uint64_t watermark;
	const struct spaces *spaces;
	const struct tasks *tasks;

	struct turn {
		struct record *record;
		bool late;
	} turns[LOOKAHEAD_TURNS];
	size_t taken, given;
};

void lookahead_fetch_for_labelling(const struct spaces *spaces, const struct tasks *tasks,
				   const struct record *sample);
void lookahead_fetch_for_unwinding(const struct spaces *spaces, const struct record *sample);

/* As merge_release(). */
struct record *lookahead_next(struct lookahead *ahead, bool *late);
