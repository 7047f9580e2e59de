/* Measures the CPU time of a process and its descendants, by reading /proc. */
#pragma once

#include "base/map.h"

struct process_tree {
	int root;
	bool no_children;
	struct map processes; /* all of the machine's, so a non-member is read only once */
	uint64_t readings;
	bool shrank; /* a member ended between the last two readings */
};

void process_tree_init(struct process_tree *tree, int root, bool no_children);
/* The total falls when a member is reaped by a process outside the tree. */
double process_tree_cpu_seconds(struct process_tree *tree);
void process_tree_deinit(struct process_tree *tree);
