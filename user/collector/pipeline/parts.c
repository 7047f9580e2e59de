/*
 * The table of the pipeline's parts. To add one, give struct pipeline a member for it, and add its
 * `_init` call here. context/part.h says what is then called, and when.
 */
#include "collector/pipeline/pipeline.h"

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

/* Adapters for the parts of modules/ that do not return their own entries yet. */

static void poll_naming(void *self)
{
	struct pipeline *p = self;

	naming_poll(&p->naming, p->context.has_request);
}

static PART naming_part(struct pipeline *p)
{
	naming_init(&p->naming, &p->modules, p->context.options->debug_dirs,
		    p->context.options->no_dwarf);
	return (struct part){p, .poll = poll_naming, .remap = part_has_no_indexes};
}

static void peek_interpreters(void *self, const struct record *record)
{
	interpreters_peek(self, record);
}

static void tidy_interpreters(void *self, uint64_t time __attribute__((unused)))
{
	interpreters_tidy(self);
}

static void deinit_interpreters(void *self)
{
	interpreters_deinit(self);
}

static PART interpreters_part(struct pipeline *p)
{
	interpreters_init(&p->interpreters, &p->context, &p->spaces);
	return (struct part){&p->interpreters, .peek = peek_interpreters, .tidy = tidy_interpreters,
			     .remap = part_has_no_indexes, .deinit = deinit_interpreters};
}

static void peek_modules(void *self, const struct record *record)
{
	if (record->kind == RECORD_MAPPING && record->mapping.backing == BACKING_FILE &&
	    record->space)
		module_prefetch(self, record);
}

static void poll_modules(void *self)
{
	struct module_cache *cache = self;

	module_cache_dispatch(cache);
	module_cache_give_up(cache, cache->context->now - MIN(cache->context->now, PATIENCE_NS));
}

static void tidy_modules(void *self, uint64_t time __attribute__((unused)))
{
	module_cache_tidy(self);
}

static void remap_modules(void *self, struct selection *selection)
{
	module_cache_remap(self, selection);
}

static void deinit_modules(void *self)
{
	module_cache_deinit(self);
}

static PART modules_part(struct pipeline *p)
{
	module_cache_init(&p->modules, &p->context);
	p->modules.jit = &p->jit;
	return (struct part){
		&p->modules,	      .peek = peek_modules,   .poll = poll_modules,
		.tidy = tidy_modules, .remap = remap_modules, .deinit = deinit_modules};
}

static void apply_jit(void *self, const struct record *record)
{
	jit_apply(self, record);
}

static void poll_jit(void *self)
{
	jit_poll(self);
}

static void remap_jit(void *self, struct selection *selection)
{
	jit_remap(self, selection);
}

static void deinit_jit(void *self)
{
	jit_deinit(self);
}

static PART jit_part(struct pipeline *p)
{
	jit_init(&p->jit, &p->context, &p->spaces, p->context.options->jvm_attach);
	return (struct part){&p->jit, .apply = apply_jit, .poll = poll_jit, .remap = remap_jit,
			     .deinit = deinit_jit};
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
			    &p->kernel, &p->tasks, &p->waits, &p->live),
		lookahead_init(&p->ahead, context, &p->merge, &p->spaces, &p->modules, &p->tasks,
			       plan->full_rate),
		waits_init(&p->waits, context),
		live_init(&p->live, context, &p->naming, &p->jit, plan_is_live(plan)),
		kernel_frames_init(&p->kernel, context),

		resync_init(&p->resync, context, &p->spaces, &p->modules.binaries, &p->interpreters,
			    &p->cgroups),
		interpreters_part(p),
		address_spaces_init(p),
		/* It takes its symbolizers from the readers, before these go to their next jobs. */
		naming_part(p),
		modules_part(p),
		/* Its remap drops the frames that no part above has kept. */
		jit_part(p),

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
