/*
 * What a collector is to do: its options, events and targets, checked and with the defaults filled
 * in. Capture and the pipeline are both made from the plan, which outlives them.
 *
 * An option is declared once, in struct bd_options, and that struct travels whole. Capture reads it
 * as `options->given`, and the pipeline's parts as `context->options`.
 */
#pragma once

#include "capture/aux/capture.h"
#include "collector/tasks/resolver.h"
#include "collector/tasks/targets.h"

struct plan {
	/* With the defaults that do not depend on the events. The plan owns its lists of texts. */
	struct bd_options options;
	struct logger log;
	VEC(struct event_spec) events; /* with the hidden ones last */
	struct target_list target_list;
	struct container_names *names; /* NULL once the pipeline has taken it */
	struct resolver *resolver;     /* may be NULL */

	/* plan_settle() completes the rest. */
	struct capture_targets targets; /* as they were at that moment */
	struct capture_options capture;
	struct aux_options aux; /* has no `spec` unless an event is hardware trace */
	uint64_t full_rate;	/* samples a second, if every CPU is busy */
	bool is_live;		/* something is shown to the embedder as it happens */
};

#define fail_no_descriptors(error)                                                                 \
	fail(error, -EMFILE, "out of file descriptors: raise the limit with `ulimit -n`")

/* Fails if few descriptors are left, since files would then seem to be missing. */
int check_spare_descriptors(struct bd_error *error);
/* Fails if the kernel does not allow the frequency. */
int check_rate(uint32_t frequency, struct bd_error *error);

/* The caller calls plan_deinit() even after a failure. The plan must not be moved. */
int plan_init(struct plan *plan, const struct bd_options *options, struct bd_error *error);
void plan_deinit(struct plan *plan);

/* `given` has been through sized_read(). */
int plan_add_target(struct plan *plan, const struct bd_target *given, struct bd_error *error);
int plan_add_event(struct plan *plan, const struct bd_event *event, struct bd_error *error);
/* Takes `spec` over, also on failure. */
int plan_add_spec(struct plan *plan, struct event_spec spec, struct bd_error *error);

/* Call it once all has been added. It adds the default event, and chooses the buffers' sizes. */
int plan_settle(struct plan *plan, struct bd_error *error);
/* Part of plan_settle(). Checks hardware trace, and adds the events that are decoded from it. */
int plan_settle_aux(struct plan *plan, struct bd_error *error);

/* Returns an empty profile with the plan's events, on this machine, or NULL without memory. */
struct bd_profile *plan_create_profile(const struct plan *plan);
