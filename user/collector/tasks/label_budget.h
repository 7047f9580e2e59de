/*
 * Bounds how fast the labels of programs make a profile grow. A label for each request would
 * otherwise cost more than the samples do. Once the budget is spent, a key with few values keeps
 * them, and the further values of any other key become LABEL_OTHER.
 */
#pragma once

#include "collector/context/context.h"
#include "profile/label_limit.h"

/* A zeroed one is full. */
struct label_budget {
	uint64_t spent_until; /* the time by which all that was added will have been paid for */
	struct label_census census; /* counts only while the budget is spent */
	bool has_warned;
};

/* Interns a sample's labels, which it may change. Returns the id of their text, or -ENOMEM. */
int label_budget_intern(struct label_budget *budget, struct context *context,
			const struct record *sample, struct label_set *set);
