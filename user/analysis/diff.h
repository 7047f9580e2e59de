/*
 * Two profiles of one event, side by side: a merged call tree and a table of functions. What is
 * in only one of them is there too, with zero on the other side.
 */
#pragma once

#include <math.h>

#include "analysis/call_tree.h"
#include "analysis/diff_side.h"

/* The false-positive rate: for all functions together, for all nodes, and for the total. */
#define DIFF_RISK 0.01

enum diff_basis {
	DIFF_AS_ENDED,	 /* only as an option: choose by how the two recordings ended */
	DIFF_PER_RUN,	 /* totals, for two runs of the same work */
	DIFF_PER_SECOND, /* for two spans of time */
};

/* Amounts of the diff's quantity. `after` has been multiplied by the diff's `scale`. */
struct diff_change {
	double before, after;
	double noise; /* the largest difference that chance would explain */
};

static inline bool diff_is_significant(const struct diff_change *change)
{
	return fabs(change->after - change->before) > change->noise;
}

struct diff_share {
	struct diff_change self, total;
};

struct diff_function {
	string_id name; /* in `diff.names`; with no hash, clone suffix or "_[k]" */
	uint8_t kind;	/* enum frame_name_kind; never NAME_INLINED, which differs between builds */
	struct diff_change self, total;
};

struct diff {
	enum quantity quantity;
	bool is_heap; /* of every amount; samples, unless both sides know a period */
	bool normalized;
	enum diff_basis basis;
	bool basis_was_asked;
	bool basis_is_known;	 /* the user chose it, or both sides' endings imply it */
	bool basis_is_likely;	 /* one side's ending implies it, and the other's is unknown */
	bool has_varying_period; /* the kernel chose each sample's period, and it was not kept */
	double scale; /* makes the totals equal when normalized, and per second the durations */
	double run_variation;
	string_id event;
	struct diff_side before, after;
	struct strings names;
	VEC(struct diff_function) functions; /* 0 is the root's; root levels are here too */
	/* Its keys are functions, and children are in order of name. `of_node` has its weights. */
	struct call_tree tree;
	VEC(struct diff_share) of_node;
};

struct diff_options {
	uint16_t before_event, after_event;
	bool normalize, no_inline;
	enum diff_basis basis;
	unsigned int group;	  /* enum bd_group bits; 0 leaves threads out where it can */
	const char *group_labels; /* as in struct bd_write_options */
	double run_variation;	  /* the standard deviation between like runs: 0.03 is 3% */
};

/* Call diff_deinit() either way. The diff does not refer to the profiles. */
int diff_init(struct diff *diff, const struct bd_profile *before, const struct bd_profile *after,
	      const struct diff_options *options, struct bd_error *error);
void diff_deinit(struct diff *diff);

/* What `scale` would be on a basis. It is 1 if a side has no times. */
double diff_scale_for(const struct diff *diff, enum diff_basis basis);
/* The standard deviation that sampling alone gives the change of the total. */
double diff_total_deviation(const struct diff *diff, double scale);
/* The change between two totals, with its noise. The views and the gate all take it from here. */
struct diff_change diff_total_change(const struct diff *diff, double before, double after,
				     double scale);

static inline const struct diff_change *diff_total(const struct diff *diff)
{
	return &diff->of_node.items[0].total;
}

static inline const char *diff_name(const struct diff *diff, uint32_t function)
{
	return strings_get(&diff->names, diff->functions.items[function].name);
}
