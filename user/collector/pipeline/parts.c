/*
 * The table of the pipeline's parts. To add one, give struct pipeline a member for it, and add its
 * `_init` call here. context/part.h says what is then called, and when.
 */
#include "collector/pipeline/pipeline.h"

#include "runtime/table.h"

void pipeline_init_parts(struct pipeline *p, struct pipeline_inputs *inputs)
{
	struct context *context = &p->context;
	struct plan *plan = &inputs->plan;
	struct spaces *spaces = &p->spaces.table;
	const struct part parts[] = {
		recorder_init(&p->recorder, context, &p->ledgers, &p->summing,
			      &inputs->recording_fd),
		summing_init(&p->summing, context),
		window_init(&p->window, context),
		aux_chunks_init(&p->aux, context, inputs->aux, &plan->aux, spaces, &p->tasks,
				&p->walker, &p->ledgers),
		ledgers_init(&p->ledgers, context, &p->live, &p->waits),

		walker_init(&p->walker, context, &p->ahead, spaces, &p->resync, &p->modules,
			    &p->runtimes, &p->kernel, &p->tasks, &p->waits, &p->heaps, &p->live),
		lookahead_init(&p->ahead, context, &p->merge, spaces, &p->modules, &p->tasks,
			       plan->full_rate),
		waits_init(&p->waits, context),
		heaps_init(&p->heaps, context, spaces, &plan->targets),
		live_init(&p->live, context, &p->naming, &p->runtimes, plan->is_live),
		kernel_frames_init(&p->kernel, context),

		resync_init(&p->resync, context, spaces, &p->modules.binaries, &p->interpreters,
			    &p->probing, &p->cgroups),
		probing_init(&p->probing, context, spaces),
		interpreters_init(&p->interpreters, context, spaces, &p->runtimes),
		address_spaces_init(&p->spaces, context, &p->modules, &p->interpreters),
		/* It takes its symbolizers from the readers, before these go to their next jobs. */
		naming_init(&p->naming, &p->modules),
		module_cache_init(&p->modules, context),
		/* Its remap drops the frames that no part above has kept. */
		runtimes_init(&p->runtimes, context, spaces, runtime_table),

		tasks_init(&p->tasks, context, &p->cgroups, &inputs->labelling,
			   plan->capture.label_hierarchy),
		cgroups_init(&p->cgroups, context, &plan->target_list, TAKE(plan->names),
			     plan->resolver),
	};

	_Static_assert(ARRAY_SIZE(parts) < PARTS_MAX, "an empty entry must follow the parts");
	memcpy(context->parts, parts, sizeof(parts));
	for_each_part(part, context)
		ASSERT(part->remap);
}
