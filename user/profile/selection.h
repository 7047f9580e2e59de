/*
 * profile_select() in steps, for an owner that holds indexes into the old profile and needs those
 * entries in the new one too. selection_end() reports a failure of any step.
 */
#pragma once

#include "profile/profile.h"

/* Changes a task whose strings are the new profile's already. Returns 0 or -ENOMEM. */
typedef int task_adapter_fn(struct profile_task *task, void *context);

struct selection {
	const struct bd_profile *from;
	struct bd_profile *to;
	/* Each maps an old index to the new one, or to 0 until the entry is copied. */
	uint32_t *strings, *modules, *frames;
	/* Index 0 is an ordinary entry in these three, so they hold the new index plus one. */
	uint32_t *stacks, *tasks, *blocks;
	VEC(uint32_t) scratch;
	bool failed;
	/* For merging: files with the same path, build id and text become one module. */
	bool shares_builds;
	task_adapter_fn *adapt_task; /* may be NULL */
	void *context;
};

/* Copies the samples. After false, only selection_end() may be called. */
bool selection_begin(struct selection *selection, const struct bd_profile *profile,
		     sample_filter_fn *keep, void *context);
/* Each copies an entry if need be, and returns its new index. */
uint32_t selection_frame(struct selection *selection, uint32_t index);
uint32_t selection_stack(struct selection *selection, uint32_t index);
uint32_t selection_task(struct selection *selection, uint32_t index);
/* The same, in place. */
void selection_string(struct selection *selection, string_id *id);
/* The part of selection_begin() that copies the hardware trace. */
void selection_copy_aux(struct selection *selection, sample_filter_fn *keep, void *context);
/* The new profile, or NULL. */
struct bd_profile *selection_end(struct selection *selection);

/*
 * In place of selection_begin() and selection_end(), to copy entries into a profile that may hold
 * some already. A frame never takes another's names there. Both return false after any failure.
 */
bool selection_open(struct selection *selection, const struct bd_profile *from,
		    struct bd_profile *to);
bool selection_close(struct selection *selection);

/*
 * Interns a frame whose lines are the last of the profile's. It stays apart from any frame at the
 * same address that has other lines. Returns its index, or -ENOMEM.
 */
int profile_place_frame(struct bd_profile *profile, const struct profile_frame *frame);
