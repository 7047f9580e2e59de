/* What a collector is to do: its options and targets, checked, and with the defaults filled in. */
#pragma once

#include "capture/capture.h"
#include "collector/cgroups.h"

struct plan {
	struct logger log;
	uint64_t period_ns;
	size_t ring_bytes, metadata_bytes, stack_limit;
	char **debug_dirs;
	bool no_dwarf;
	struct container_names *names; /* until the pipeline takes it */
	struct capture_targets targets;
	VEC(struct named_target) named_targets;
};

/* On failure too, the caller deinitializes it. */
int plan_init(struct plan *plan, const struct bd_options *options, struct bd_error *error);
void plan_deinit(struct plan *plan);
int plan_add_target(struct plan *plan, const struct bd_target *target, struct bd_error *error);
bool plan_has_targets(const struct plan *plan);

/* An empty profile with the plan's events, on this machine. NULL without memory. */
struct bd_profile *plan_create_profile(const struct plan *plan);
