/* The targets of a session, as given by -a, -p, --cgroup, --container and --pod. */
#pragma once

#include "base/writer.h"
#include "command/common/options.h"

/* The lists are those of option_pids() and option_text_list(). */
struct targets {
	bool machine, no_children;
	const int *pids;
	const char *const *cgroups, *const *containers, *const *pods;
};

void targets_deinit(struct targets *targets);

bool targets_are_given(const struct targets *targets);
/* Whether -p is the only kind of target. */
bool targets_are_processes(const struct targets *targets);

/* Gives the targets in the order of their kinds, and false past the last. -a stands alone. */
bool targets_get(const struct targets *targets, size_t index, struct bd_target *target);

/* Fills an empty writer with "process 12 (nginx), container db". That is not yet clean text. */
void targets_describe(const struct targets *targets, struct writer *out);
