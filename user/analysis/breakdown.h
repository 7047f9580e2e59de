/*
 * Where one event's weight went: by function, by root, and by path from either end. The summary,
 * `report` and `top` take their figures from here, and user/viewer/functions.js follows its rules.
 */
#pragma once

#include "analysis/frame_names.h"
#include "analysis/path_tree.h"
#include "analysis/totals.h"

struct share {
	uint64_t self, total;
};

struct breakdown {
	const struct frame_names *frame_names;
	total_list totals; /* of this event alone */
	uint64_t weight, samples;
	struct share *of_name;
};

/* Its keys are frame names, and each node's children are heaviest first. */
struct weighted_tree {
	struct path_tree paths;
	VEC(struct share) of_node;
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

/* From the roots down, to `depth` levels at most. */
int breakdown_calls(const struct breakdown *breakdown, size_t depth, struct weighted_tree *tree);
/*
 * From the frame names that `chosen` marks, up through their callers. A path counts once, from the
 * innermost such frame name, and a function that calls itself is not listed as its own caller.
 */
int breakdown_callers(const struct breakdown *breakdown, const bool *chosen,
		      struct weighted_tree *tree);
void weighted_tree_deinit(struct weighted_tree *tree);
