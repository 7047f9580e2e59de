/*
 * Two profiles of one event, side by side: a merged call tree and a table of functions. What is
 * in only one of them is there too, with zero on the other side.
 */
#pragma once

#include <math.h>

#include "export/labels.h"

enum diff_unit {
	DIFF_NANOSECONDS,
	DIFF_OCCURRENCES, /* of the event */
	DIFF_SAMPLES,	  /* what one stands for is not known on both sides */
};

/* In the diff's unit. When normalized, `after` is scaled so that the totals are equal. */
struct diff_change {
	double before, after;
	double noise; /* the largest difference that chance would explain */
};

static inline bool diff_is_significant(const struct diff_change *change)
{
	return fabs(change->after - change->before) > change->noise;
}

struct diff_function {
	string_id name; /* in `diff.names`; with no hash, clone suffix or "_[k]" */
	uint8_t kind;	/* enum label_kind; never LABEL_INLINED, which differs between builds */
	struct diff_change self, total;
};

/* Node 0 is the root, "all". A parent comes before its children, which are linked by name. */
struct diff_node {
	uint32_t function;
	uint32_t parent, first_child, next_sibling; /* 0: none */
	uint32_t depth;
	struct diff_change self, total;
};

struct diff_side {
	uint64_t samples;
	double total;	 /* in the diff's unit, and never normalized */
	double variance; /* of `total`, from sampling alone */
	double lost;	 /* the share of its samples that were lost, and are made up for */
	bool incomplete;
};

struct diff {
	enum diff_unit unit;
	bool normalized;
	string_id event;
	struct diff_side before, after;
	struct strings names;
	VEC(struct diff_function) functions; /* 0 is the root's; root levels are here too */
	VEC(struct diff_node) nodes;
};

struct diff_options {
	uint16_t before_event, after_event;
	bool normalize, no_inline;
	unsigned int group;   /* enum bd_group bits; 0 leaves threads out where it can */
	double run_variation; /* the standard deviation between like runs: 0.03 is 3% */
};

/* Call diff_deinit() either way. The diff does not refer to the profiles. */
int diff_init(struct diff *diff, const struct bd_profile *before, const struct bd_profile *after,
	      const struct diff_options *options, struct bd_error *error);
void diff_deinit(struct diff *diff);

static inline const char *diff_name(const struct diff *diff, uint32_t function)
{
	return strings_get(&diff->names, diff->functions.items[function].name);
}
