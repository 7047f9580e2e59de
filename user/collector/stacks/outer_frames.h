/*
 * The outer frames of the last stack that was walked for a CPU. Its next sample usually has the
 * same ones. They are taken over only if every word that their walk read is unchanged, so the
 * result is that of a full walk.
 */
#pragma once

#include "base/vec.h"
#include "unwind/rule.h"

/* A frame at a return address, and what the step to its caller depended on. */
struct outer_frame {
	uint64_t pc, sp;
	uint32_t frame;
	int32_t return_at;   /* from the caller's `sp`, as in the rule */
	int32_t fp_offset;   /* from the frame pointer to that; 0 if the rule does not use it */
	int16_t fp_saved_at; /* 0 if the frame leaves the frame pointer alone */
};

typedef VEC(struct outer_frame) outer_frame_list;

/* All else that a walk depends on. */
struct outer_frames_key {
	uint64_t space, version, oldest_version, initial_sp, module_generation;
};

/* A zeroed one is empty. */
struct outer_frames {
	outer_frame_list all; /* outermost first */
	struct outer_frames_key key;
	uint64_t since;
};

/* Forgets the frames if they have another key, or are old. */
void outer_frames_choose(struct outer_frames *outer, const struct outer_frames_key *key,
			 uint64_t now);

/*
 * Adds to `trail` a frame whose step has just been taken, or the one that has ended the walk. If
 * that cannot be repeated, it empties the trail. `rule` may be NULL. Returns 0 or -ENOMEM.
 */
static inline int outer_frames_note(outer_frame_list *trail, struct outer_frame frame,
				    const struct unwind_rule *rule, bool is_last)
{
	if (!rule || (rule->flags & ~RULE_CALLS_POINTER) ||
	    (is_last ? rule->kind != RULE_END || rule->cut
		     : rule->kind != RULE_COMMON ||
			       !((rule->kept | rule->saved) & REGISTER_BIT(REGISTER_FP)))) {
		trail->count = 0;
		return 0;
	}
	frame.return_at = rule->return_at;
	frame.fp_offset = rule->from_fp ? rule->cfa_offset : 0;
	frame.fp_saved_at = rule->saved_at[FP_SLOT];
	return vec_push(trail, frame);
}

/*
 * Whether the walk is at the last of the first `*count` frames, and would pass through the others.
 * It lowers `*count` past the frames that the walk has left behind, or can no longer join.
 */
bool outer_frames_are_reached(const struct outer_frames *outer, size_t *count,
			      struct unwind_walk *walk, const struct stack_copy *stack);
/* Keeps the first `count` frames, and adds those of `trail`, which has the innermost first. */
void outer_frames_update(struct outer_frames *outer, size_t count, const outer_frame_list *trail);
