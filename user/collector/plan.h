/* What a collector is to do: its options and targets, checked, and with the defaults filled in. */
#pragma once

#include "capture/capture.h"
#include "collector/pipeline/aux_plan.h"
#include "collector/tasks/cgroups.h"

struct plan {
	struct logger log;
	uint32_t frequency;
	VEC(struct event_spec) events; /* the hidden ones last */
	enum bd_cpu_idle cpu_idle;
	enum bd_backend backend;
	uint64_t window_ns, window_bytes;
	bd_occurrence_fn *on_occurrence;
	bool live_processes;
	uint64_t buffer_size, wanted_stack_limit, wanted_window_bytes; /* as they were given */
	size_t ring_bytes, metadata_bytes, stack_limit;
	uint64_t full_rate; /* samples a second, if every CPU is busy */
	char **debug_dirs;
	bool no_dwarf, jvm_attach, keep_interpreter;
	struct container_names *names; /* until the pipeline takes it */
	struct aux_plan aux;
	struct resolver *resolver; /* may be NULL */
	struct target_list target_list;
	struct capture_targets targets; /* as they were when it was settled */
	uint64_t backlog_bytes;
	size_t occurrence_limit;
	bool raise_memlock;
};

#define fail_no_descriptors(error)                                                                 \
	fail(error, -EMFILE, "out of file descriptors: raise the limit with `ulimit -n`")

/* Without some, any file would seem to be missing, and errors would mislead. */
int check_spare_descriptors(struct bd_error *error);

/* Whether the kernel allows the frequency. */
int check_rate(uint32_t frequency, struct bd_error *error);

/* On failure too, the caller deinitializes it. */
int plan_init(struct plan *plan, const struct bd_options *options, struct bd_error *error);
void plan_deinit(struct plan *plan);
/* `given` is whole. */
int plan_add_target(struct plan *plan, const struct bd_target *given, struct bd_error *error);
int plan_add_event(struct plan *plan, const struct bd_event *event, struct bd_error *error);
/* Takes `spec` over, also on failure. */
int plan_add_spec(struct plan *plan, struct event_spec spec, struct bd_error *error);
/* Once all has been added: fills in the default event, and the sizes that follow from the events.
 */
int plan_settle(struct plan *plan, struct bd_error *error);
/* Once all events have been added: checks the trace against the rest, and adds its events. */
int aux_plan_settle(struct plan *plan, struct bd_error *error);
bool plan_is_live(const struct plan *plan);

/* An empty profile with the plan's events, on this machine. NULL without memory. */
struct bd_profile *plan_create_profile(const struct plan *plan);
