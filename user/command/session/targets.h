/* What to sample: -a, -p, --cgroup, --container and --pod. Parse `target_options` into it. */
#pragma once

#include "base/writer.h"
#include "command/common/options.h"

struct targets {
	bool machine;
	struct pid_list processes;
	bool no_children;
	struct text_list cgroups, containers, pods;
	const char *host_root;
};

extern const struct cli_option target_options[];

void targets_deinit(struct targets *targets);

bool targets_are_given(const struct targets *targets);
/* Whether -p is the only kind. */
bool targets_are_processes(const struct targets *targets);

int targets_add_to(const struct targets *targets, struct bd_collector *collector,
		   struct bd_error *error);

/* Fills an empty writer with "process 12 (nginx), container db". That is not yet clean text. */
void targets_describe(const struct targets *targets, struct writer *out);
