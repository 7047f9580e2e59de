/*
 * Ranks the code that made others wait. A sleep counts for the last waker in its stack, at that
 * waker's innermost function of the program's own. user/viewer/waits.js follows the same rules.
 */
#pragma once

#include "analysis/call_tree.h"

/*
 * Makes a tree of frame names, with each node's children heaviest first. Its levels are the
 * function to blame, its thread's mark, and the function that waited. Where the waker has no user
 * frames, as with a timer, its mark stands for the function. Threads come before the other wakers.
 * Returns 0 or -ENOMEM, and needs call_tree_deinit() either way.
 */
int blame_tree(const struct frame_names *frame_names, uint16_t event, struct call_tree *tree);

static inline bool blames_thread(const struct frame_names *frame_names,
				 const struct call_node *node)
{
	return frame_names->all.items[node->key].role != ROLE_OTHER_WAKER;
}
