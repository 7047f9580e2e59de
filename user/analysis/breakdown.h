/*
 * Where one event's weight went: by function, by root, and by path from either end. The summary,
 * `report` and `top` take their figures from here, and user/viewer/functions.js follows its rules.
 */
#pragma once

#include "analysis/call_tree.h"

struct breakdown {
	const struct frame_names *frame_names;
	uint16_t event;
	total_list totals; /* of this event alone */
	uint64_t weight, samples;
	struct share *of_name;
};

/* These return 0 or -ENOMEM, and need their _deinit() either way. */
int breakdown_init(struct breakdown *breakdown, const struct frame_names *frame_names,
		   uint16_t event);
/* Of the tasks that `kept` marks; NULL keeps all. See frame_names_leaf() for `past_kernel`. */
int breakdown_init_tasks(struct breakdown *breakdown, const struct frame_names *frame_names,
			 uint16_t event, const bool *kept, bool past_kernel);
void breakdown_deinit(struct breakdown *breakdown);

/*
 * Like bd_profile_quality(), but of one event and by weight, since one long wait may be most of a
 * profile. Only the ratios of its fields mean something. Returns 0 or -ENOMEM.
 */
int breakdown_quality(const struct bd_profile *profile, uint16_t event, const bool *kept,
		      struct bd_quality *quality);

/* Orders two shares for a table: the greater self weight first, or the greater total. */
int share_compare(const struct share *a, const struct share *b, bool by_total);

/*
 * These two make a tree of frame names, with each node's children heaviest first. They return 0 or
 * -ENOMEM. The first goes from the roots down, to `depth` levels at most.
 */
int breakdown_calls(const struct breakdown *breakdown, size_t depth, struct call_tree *tree);
/*
 * The second goes from the names that `chosen` marks up through their callers, or down through
 * their callees. A path counts once, from the first such name in that direction, and a function
 * that calls itself is not listed as its own caller or callee.
 */
int breakdown_around(const struct breakdown *breakdown, const bool *chosen, bool upward,
		     struct call_tree *tree);
