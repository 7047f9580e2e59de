#include "collector/stacks/outer_frames.h"

#include "unwind/frame.h"

#define FRAMES_MAX 1024
/* A full walk also tells the module cache which files are in use. */
#define LIFETIME_NS NS_PER_S

void outer_frames_choose(struct outer_frames *outer, const struct outer_frames_key *key,
			 uint64_t now)
{
	if (now - outer->since < LIFETIME_NS && memcmp(&outer->key, key, sizeof(*key)) == 0)
		return;
	outer->all.count = 0;
	outer->key = *key;
	outer->since = now;
}

/* Returns the index of the first frame from `at` outwards whose step would differ, or 0. */
static size_t find_change(const struct outer_frame *all, size_t at, struct unwind_walk *walk,
			  const struct stack_copy *stack)
{
	for (uint64_t fp_at = 0, word; at; at--) {
		const struct outer_frame *frame = &all[at], *caller = &all[at - 1];

		if (frame->fp_offset &&
		    (!(fp_at ? frame_word(walk, stack, fp_at, &word)
			     : frame_register(walk, stack, REGISTER_FP, &word)) ||
		     word + frame->fp_offset != caller->sp))
			break;
		if (!frame_word(walk, stack, caller->sp + frame->return_at, &word) ||
		    code_address(word) != caller->pc)
			break;
		fp_at = frame->fp_saved_at ? caller->sp + frame->fp_saved_at : fp_at;
	}
	return at;
}

bool outer_frames_are_reached(const struct outer_frames *outer, size_t *count,
			      struct unwind_walk *walk, const struct stack_copy *stack)
{
	const struct outer_frame *all = outer->all.items;
	enum bd_cut cut = walk->cut;

	while (*count && all[*count - 1].sp < walk->sp)
		--*count;
	if (!*count || all[*count - 1].sp != walk->sp || all[*count - 1].pc != walk->pc ||
	    walk->pc_kind != PC_RETURN || walk->sp_is_low)
		return false;

	size_t changed = find_change(all, *count - 1, walk, stack);

	walk->cut = cut;
	*count = changed ?: *count;
	return !changed;
}

void outer_frames_update(struct outer_frames *outer, size_t count, const outer_frame_list *trail)
{
	size_t added = MIN(trail->count, FRAMES_MAX - count);

	outer->all.count = count;
	if (vec_reserve(&outer->all, added))
		return;
	for (size_t i = 1; i <= added; i++)
		outer->all.items[outer->all.count++] = trail->items[trail->count - i];
}
