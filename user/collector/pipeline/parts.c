/*
 * The table of the pipeline's parts. To add one, give struct pipeline a member for it, and add its
 * `_init` call here. context/part.h says what is then called, and when.
 */
#include "collector/pipeline/pipeline.h"

#include "runtime/table.h"

/* The address spaces are a plain data structure from user/process, so their hooks are here. */
static void publish_spaces(void *self, struct bd_stats *stats)
{
	struct pipeline *pipeline = self;
	struct profile_info *info = &pipeline->context.profile->info;

	/* Reading the processes that were there first makes up for no loss. */
	if (info->metadata_dropped)
		info->metadata_resyncs += pipeline->spaces.resync;
	pipeline->spaces.resync = 0;
	stats->metadata_resyncs = info->metadata_resyncs;
}

static void tidy_spaces(void *self, uint64_t time __attribute__((unused)))
{
	struct pipeline *pipeline = self;

	spaces_forget(&pipeline->spaces, pipeline->context.horizon);
}

static void deinit_spaces(void *self)
{
	struct pipeline *pipeline = self;

	identifier_deinit(&pipeline->identifier);
	spaces_deinit(&pipeline->spaces);
}

static PART address_spaces_init(struct pipeline *pipeline)
{
	pipeline->spaces.versions_by_time =
		capture_facts(pipeline->context.capture)->versions_by_time;
	return (struct part){pipeline, .publish = publish_spaces, .tidy = tidy_spaces,
			     .remap = part_has_no_indexes, .deinit = deinit_spaces};
}

void pipeline_init_parts(struct pipeline *p, const struct pipeline_options *options)
{
	struct context *context = &p->context;
	struct plan *plan = options->plan;
	const struct part parts[] = {
		recorder_init(&p->recorder, context, &p->ledgers, options->recording_fd),
		window_init(&p->window, context),
		rates_init(&p->rates),
		aux_chunks_init(&p->aux, context, options->aux, &plan->aux, &p->walker,
				&p->ledgers),
		ledgers_init(&p->ledgers, context, &p->live, &p->waits),

		walker_init(&p->walker, context, &p->ahead, &p->spaces, &p->resync, &p->modules,
			    &p->runtimes, &p->kernel, &p->tasks, &p->waits, &p->live),
		lookahead_init(&p->ahead, context, &p->merge, &p->spaces, &p->modules, &p->tasks,
			       plan->full_rate),
		waits_init(&p->waits, context),
		live_init(&p->live, context, &p->naming, &p->runtimes, plan_is_live(plan)),
		kernel_frames_init(&p->kernel, context),

		resync_init(&p->resync, context, &p->spaces, &p->modules.binaries, &p->interpreters,
			    &p->cgroups),
		interpreters_init(&p->interpreters, context, &p->spaces),
		address_spaces_init(p),
		/* It takes its symbolizers from the readers, before these go to their next jobs. */
		naming_init(&p->naming, &p->modules),
		module_cache_init(&p->modules, context),
		/* Its remap drops the frames that no part above has kept. */
		runtimes_init(&p->runtimes, context, &p->spaces, runtime_table),

		tasks_init(&p->tasks, context, &p->cgroups, options->labelling,
			   plan->capture.label_hierarchy),
		cgroups_init(&p->cgroups, context, &plan->target_list, TAKE(plan->names),
			     plan->resolver),
	};

	_Static_assert(ARRAY_SIZE(parts) < PARTS_MAX, "an empty entry must follow the parts");
	memcpy(context->parts, parts, sizeof(parts));
	for_each_part(part, context)
		ASSERT(part->remap);
}
