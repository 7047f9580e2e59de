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

/* Adapters for the parts of stacks/ and delivery/ that do not return their own entries yet. */

static void poll_walker(void *self)
{
	struct walker *walker = self;

	free_list_return(capture_facts(walker->context->capture)->free_list, &walker->spent);
}

static bool walker_busy(const void *self)
{
	return walker_is_behind(self, UINT64_MAX);
}

static void publish_walker(void *self, struct bd_stats *stats)
{
	memcpy(stats->stacks, ((struct walker *)self)->stacks, sizeof(stats->stacks));
}

static void tidy_walker(void *self, uint64_t time)
{
	functions_tidy(&((struct walker *)self)->functions, time);
}

static void remap_walker(void *self, struct selection *selection)
{
	walker_remap(self, selection);
}

static void deinit_walker(void *self)
{
	walker_deinit(self);
}

static PART walker_part(struct pipeline *p)
{
	p->walker = (struct walker){
		.context = &p->context,
		.spaces = &p->spaces,
		.resync = &p->resync,
		.modules = &p->modules,
		.kernel = &p->kernel,
		.tasks = &p->tasks,
		.waits = &p->waits,
		.live = &p->live,
		.keep_interpreter = p->context.options->keep_interpreter,
		.waiting_bytes_max = p->context.options->backlog_bytes / 3 * 2,
	};
	return (struct part){&p->walker,
			     .poll = poll_walker,
			     .is_busy = walker_busy,
			     .publish = publish_walker,
			     .tidy = tidy_walker,
			     .remap = remap_walker,
			     .deinit = deinit_walker};
}

static int start_workers(void *self)
{
	struct pipeline *p = self;

	return unwind_workers_init(&p->workers, p->full_rate);
}

static void publish_workers(void *self, struct bd_stats *stats)
{
	struct pipeline *p = self;

	stats->cpu_ns += p->workers.pool ? thread_pool_cpu_ns(p->workers.pool) : 0;
}

static void deinit_workers(void *self)
{
	unwind_workers_deinit(&((struct pipeline *)self)->workers);
}

static PART workers_part(struct pipeline *p, uint64_t full_rate)
{
	p->full_rate = full_rate;
	p->workers = (struct unwind_workers){
		.spaces = &p->spaces, .modules = &p->modules, .tasks = &p->tasks};
	return (struct part){p, .start = start_workers, .publish = publish_workers,
			     .remap = part_has_no_indexes, .deinit = deinit_workers};
}

static void want_sweep(void *self)
{
	((struct waits *)self)->sweeper.wanted = true;
}

static void poll_waits(void *self)
{
	struct waits *waits = self;

	if (waits->context->sampling)
		waits_poll(waits, waits->context->watermark);
}

static void publish_waits(void *self, struct bd_stats *stats)
{
	stats->unpaired_waits = ((struct waits *)self)->unpaired;
}

static void remap_waits(void *self, struct selection *selection)
{
	waits_remap(self, selection);
}

static void deinit_waits(void *self)
{
	waits_deinit(self);
}

static PART waits_part(struct pipeline *p)
{
	waits_init(&p->waits, &p->context);
	return (struct part){&p->waits,
			     .target_added = want_sweep,
			     .poll = poll_waits,
			     .publish = publish_waits,
			     .remap = remap_waits,
			     .deinit = deinit_waits};
}

static void remap_live(void *self, struct selection *selection)
{
	live_remap(self, selection);
}

static void deinit_live(void *self)
{
	live_deinit(self);
}

static PART live_part(struct pipeline *p, struct occurrence_queue *queue)
{
	p->live = (struct live){
		.context = &p->context,
		.naming = &p->naming,
		.jit = &p->jit,
		.queue = queue,
		.with_processes = queue && p->context.options->live_processes,
	};
	return (struct part){&p->live, .remap = remap_live, .deinit = deinit_live};
}

static int start_kernel(void *self)
{
	return kernel_frames_init(self, ((struct kernel_frames *)self)->context);
}

static void apply_kernel(void *self, const struct record *record)
{
	kernel_frames_apply(self, record);
}

static void poll_kernel(void *self)
{
	kernel_frames_poll(self);
}

static void remap_kernel(void *self, struct selection *selection __attribute__((unused)))
{
	kernel_frames_forget(self);
}

static void deinit_kernel(void *self)
{
	kernel_frames_deinit(self);
}

static PART kernel_part(struct pipeline *p)
{
	p->kernel.context = &p->context;
	return (struct part){&p->kernel,	  .start = start_kernel, .apply = apply_kernel,
			     .poll = poll_kernel, .remap = remap_kernel, .deinit = deinit_kernel};
}

/* Adapters for the parts of modules/ that do not return their own entries yet. */

static void poll_naming(void *self)
{
	struct pipeline *p = self;

	naming_poll(&p->naming, p->context.has_request || p->live.first);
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
		aux_chunks_init(&p->aux, context, options->aux, &plan->aux, options->chunks,
				&p->walker, &p->ledgers),
		ledgers_init(&p->ledgers, context, &p->live, &p->waits),

		walker_part(p),
		workers_part(p, plan->full_rate),
		waits_part(p),
		live_part(p, options->occurrences),
		kernel_part(p),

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
