#include "collector/pipeline/pipeline.h"

#include "collector/stacks/lookahead.h"

#define PROMPT_THREADS 3
#define PATIENT_THREADS 2
#define TIDY_NS NS_PER_S
/* An address space outlives its end by this much, for the samples that are late. */
#define AFTERLIFE_NS (2 * NS_PER_S)
/* How long the thread sleeps while something waits on a time, and otherwise. */
#define BUSY_SLEEP_NS (5 * NS_PER_MS)
#define IDLE_SLEEP_NS NS_PER_S

/* Acts on what cannot wait for its turn in the merge, because it may be gone by then. */
static void peek(struct pipeline *pipeline, const struct record *record)
{
	interpreters_peek(&pipeline->interpreters, record);
	if (record->kind == RECORD_CGROUP)
		cgroups_note(&pipeline->cgroups, record);
	else if (record->kind == RECORD_ADOPT)
		pipeline->resync.wanted = pipeline->waits.sweeper.wanted = true;
	else if (record->kind == RECORD_MAPPING && record->mapping.backing == BACKING_FILE &&
		 record->space)
		module_prefetch(&pipeline->modules, record);
}

static void dispatch(struct pipeline *pipeline, struct record *record, bool late)
{
	pipeline->live.reached = MAX(pipeline->live.reached, record->time);
	if (aux_chunks_take(&pipeline->aux, record))
		return;
	if (ledgers_apply(&pipeline->ledgers, record, late) && record->kind == RECORD_SAMPLE) {
		if (record->sample.wait_half != WAIT_ENDS) {
			walker_add(&pipeline->walker, record);
			return;
		}
		waits_end(&pipeline->waits, record);
	}
	if (record->kind != RECORD_MAPPING || spaces_owner(&pipeline->spaces, record))
		live_add_record(&pipeline->live, record);
	if (record->kind == RECORD_MAPPING && !record->space &&
	    spaces_owner(&pipeline->spaces, record))
		identify_mapping(&pipeline->identifier, record);
	/* perf reports every process's mappings, and only now is it known whose they are. */
	if (record->kind == RECORD_MAPPING && record->mapping.backing == BACKING_FILE &&
	    !record->space && spaces_owner(&pipeline->spaces, record)) {
		module_prefetch(&pipeline->modules, record);
		interpreters_note_mapping(&pipeline->interpreters, record,
					  spaces_owner(&pipeline->spaces, record));
	}
	if (record->kind == RECORD_FORK && pipeline->spaces.versions_by_time)
		interpreters_note_fork(&pipeline->interpreters, record);
	context_check(&pipeline->context,
		      spaces_apply(&pipeline->spaces, record, &pipeline->modules.binaries));
	if (record->kind == RECORD_FORK || record->kind == RECORD_EXIT)
		context_check(&pipeline->context,
			      labelling_note(pipeline->tasks.labelling, record));
	jit_apply(&pipeline->jit, record);
	kernel_frames_apply(&pipeline->kernel, record);
	free(record);
}

static void finish_jobs(struct pipeline *pipeline, struct job *jobs)
{
	for (struct job *job = jobs, *next; job; job = next) {
		struct pipeline_job *ours = (struct pipeline_job *)job;

		next = job->next;
		job->type->finish(job, ours->part);
		message_list_flush(&ours->messages, pipeline->context.log);
		job->type->destroy(job);
	}
}

static void release_alone(struct pipeline *pipeline)
{
	struct lookahead ahead = {.merge = &pipeline->merge,
				  .watermark = pipeline->watermark,
				  .spaces = &pipeline->spaces,
				  .tasks = &pipeline->tasks};
	struct record *record;
	bool late;

	while ((record = lookahead_next(&ahead, &late)))
		dispatch(pipeline, record, late);
}

static void release_with_workers(struct pipeline *pipeline)
{
	struct walker *walker = &pipeline->walker;

	while ((walker->unwound = unwind_workers_next(&pipeline->workers, &pipeline->merge,
						      pipeline->watermark)))
		dispatch(pipeline, walker->unwound->record, walker->unwound->late);
}

static void merge_records(struct pipeline *pipeline, struct delivery *delivery)
{
	struct record *record;

	record_list_move(&delivery->records, &pipeline->waits.sweeper.found);
	while ((record = record_list_pop(&delivery->records))) {
		if (record->kind == RECORD_FUNCTION) {
			context_check(&pipeline->context,
				      functions_add(&pipeline->walker.functions, record,
						    pipeline->context.now));
			free(record);
			continue;
		}
		peek(pipeline, record);
		if (context_check(&pipeline->context, merge_add(&pipeline->merge, record)))
			free(record);
	}
	module_cache_dispatch(&pipeline->modules);
	cgroups_poll(&pipeline->cgroups);
	pipeline->watermark = delivery->watermark;
	if (pipeline->workers.pool)
		release_with_workers(pipeline);
	else
		release_alone(pipeline);
}

static void tidy(struct pipeline *pipeline)
{
	uint64_t reached = MIN(pipeline->watermark, pipeline->context.now);
	uint64_t afterlife = AFTERLIFE_NS + aux_chunks_memory_ns(&pipeline->aux);

	pipeline->last_tidied = pipeline->context.now;
	if (reached > afterlife && !walker_is_behind(&pipeline->walker, reached - afterlife)) {
		spaces_forget(&pipeline->spaces, reached - afterlife);
		labelling_tidy(pipeline->tasks.labelling, reached - afterlife);
	}
	aux_chunks_tidy(&pipeline->aux, reached);
	module_cache_tidy(&pipeline->modules);
	interpreters_tidy(&pipeline->interpreters);
	functions_tidy(&pipeline->walker.functions, reached);
	cgroups_tidy(&pipeline->cgroups);
}

static void poll_parts(struct pipeline *pipeline)
{
	struct context *context = &pipeline->context;

	pipeline->resync.wanted |= pipeline->cgroups.gained_target ||
				   (pipeline->tasks.missed_cgroup &&
				    pipeline->resync.last_start + TIDY_NS < context->now);
	pipeline->waits.sweeper.wanted |= pipeline->cgroups.gained_target;
	pipeline->cgroups.gained_target = false;
	pipeline->tasks.missed_cgroup &= !pipeline->resync.wanted;
	resync_poll(&pipeline->resync, !pipeline->sampling);
	/* Before the readers go to their next jobs, since a symbolizer is made from one. */
	naming_poll(&pipeline->naming, pipeline->request || pipeline->live.first);
	module_cache_dispatch(&pipeline->modules);
	module_cache_give_up(&pipeline->modules, context->now - MIN(context->now, PATIENCE_NS));
	jit_poll(&pipeline->jit);
	kernel_frames_poll(&pipeline->kernel);
	cgroups_poll(&pipeline->cgroups);
	if (pipeline->sampling)
		waits_poll(&pipeline->waits, pipeline->watermark);
	pool_tend(context->prompt);
	pool_tend(context->patient);
	if (context->now - pipeline->last_tidied >= TIDY_NS)
		tidy(pipeline);
}

static void add_ledger(struct bd_ledger *sum, const struct bd_ledger *ledger)
{
	sum->taken += ledger->taken;
	sum->delivered += ledger->delivered;
	sum->overwritten += ledger->overwritten;
	sum->dropped += ledger->dropped;
	sum->late += ledger->late;
	sum->hardware_lost += ledger->hardware_lost;
	sum->throttled_ns += ledger->throttled_ns;
}

static void publish(struct pipeline *pipeline)
{
	struct context *context = &pipeline->context;
	struct profile_info *info = &context->profile->info;
	const struct capture_facts *facts = capture_facts(context->capture);

	ledgers_update(&pipeline->ledgers);
	aux_chunks_publish(&pipeline->aux);
	if (pipeline->sampling)
		info->end = MAX(info->start, MIN(pipeline->watermark, context->now));
	/* Reading the processes that were there first mends no loss. */
	if (info->metadata_dropped)
		info->metadata_resyncs += pipeline->spaces.resync;
	pipeline->spaces.resync = 0;
	window_count_late(&pipeline->window, context->profile);

	struct bd_stats stats = {
		.metadata_delivered = info->metadata_delivered,
		.metadata_dropped = info->metadata_dropped,
		.metadata_resyncs = info->metadata_resyncs,
		.ring_bytes = facts->ring_bytes,
		.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + pool_cpu_ns(context->prompt) +
			  pool_cpu_ns(context->patient) +
			  (pipeline->workers.pool ? thread_pool_cpu_ns(pipeline->workers.pool) : 0),
		.backend = facts->backend,
		.overwritten_is_estimate = facts->overwritten_is_estimate,
		.mapping_source = facts->mapping_source,
		.unpaired_waits = pipeline->waits.unpaired,
		.profile_bytes = profile_bytes(context->profile),
		.window_evicted = pipeline->window.evicted,
	};

	memcpy(stats.stacks, pipeline->walker.stacks, sizeof(stats.stacks));
	for (size_t i = 0; i < context->profile->events.count && !context->events[i].hidden; i++)
		add_ledger(&stats.samples, &context->profile->events.items[i].ledger);
	pthread_mutex_lock(&pipeline->stats_lock);
	pipeline->stats = stats;
	pthread_mutex_unlock(&pipeline->stats_lock);
}

static void run_round(struct pipeline *pipeline, struct delivery *delivery)
{
	bool advanced = delivery->watermark > pipeline->watermark;

	pipeline->context.now = now_ns();
	pipeline->request = pipeline->request ?: delivery->request;
	finish_jobs(pipeline, delivery->jobs);
	walker_resume(&pipeline->walker);
	merge_records(pipeline, delivery);
	do {
		walker_resume(&pipeline->walker);
		aux_chunks_poll(&pipeline->aux);
		poll_parts(pipeline);
	} while (pipeline->context.ready.first);
	free_list_return(capture_facts(pipeline->context.capture)->free_list,
			 &pipeline->walker.spent);
	if (advanced || pipeline->request)
		publish(pipeline);
	live_poll(&pipeline->live);
	if (advanced)
		window_poll(pipeline);
	if (pipeline->sampling && advanced && recorder_poll(&pipeline->recorder))
		pipeline->ledgers.sealed_losses = pipeline->context.profile->losses.count;
	if (pipeline->request && pipeline->request->step(pipeline, pipeline->request)) {
		pipeline->request = NULL;
		publish(pipeline);
		inbox_answer(&pipeline->inbox);
		/* The next request may be here before any round without one. */
		window_poll(pipeline);
	}
}

static void *run(void *argument)
{
	struct pipeline *pipeline = argument;

	thread_set_urgency(URGENT);
	for (struct delivery delivery = {0}; !delivery.quit;) {
		bool busy =
			pipeline->request || pipeline->walker.oldest ||
			(pipeline->resync.wanted && !pipeline->resync.closed) ||
			pipeline->cgroups.next_lookup < pipeline->context.now + 10 * BUSY_SLEEP_NS;

		delivery = inbox_take(&pipeline->inbox,
				      now_ns() + (busy ? BUSY_SLEEP_NS : IDLE_SLEEP_NS));
		run_round(pipeline, &delivery);
	}
	return NULL;
}

static void connect_parts(struct pipeline *pipeline, const struct pipeline_options *options)
{
	struct context *context = &pipeline->context;

	*context = (struct context){
		.capture = options->capture,
		.events = options->events,
		.profile = options->profile,
		.mailbox = options->mailbox,
		.log = &options->mailbox->log,
		.prompt = pool_create("bd-loader", PROMPT_THREADS, URGENT, inbox_send_job,
				      &pipeline->inbox),
		.patient = pool_create("bd-names", PATIENT_THREADS, LEISURELY, inbox_send_job,
				       &pipeline->inbox),
		.now = now_ns(),
	};
	pipeline->spaces.versions_by_time = capture_facts(options->capture)->versions_by_time;
	module_cache_init(&pipeline->modules, context);
	pipeline->jit = (struct jit){
		.context = context, .spaces = &pipeline->spaces, .jvm_attach = options->jvm_attach};
	pipeline->modules.jit = &pipeline->jit;
	pipeline->naming = (struct naming){
		.cache = &pipeline->modules,
		.debug_dirs = options->debug_dirs,
		.no_dwarf = options->no_dwarf,
	};
	pipeline->cgroups = (struct cgroups){
		.context = context,
		.targets = options->targets,
		.resolver = options->resolver,
		.names = options->names,
		.next_lookup = UINT64_MAX,
	};
	pipeline->tasks.labelling = options->labelling;
	pipeline->tasks.cgroups = &pipeline->cgroups;
	pipeline->tasks.label_hierarchy = options->label_hierarchy;
	pipeline->interpreters =
		(struct interpreters){.context = context, .spaces = &pipeline->spaces};
	pipeline->resync = (struct resync){
		.context = context,
		.spaces = &pipeline->spaces,
		.binaries = &pipeline->modules.binaries,
		.interpreters = &pipeline->interpreters,
		.cgroups = &pipeline->cgroups,
		.wanted = true,
	};
	pipeline->workers = (struct unwind_workers){.spaces = &pipeline->spaces,
						    .modules = &pipeline->modules,
						    .tasks = &pipeline->tasks};
	pipeline->walker = (struct walker){
		.context = context,
		.spaces = &pipeline->spaces,
		.resync = &pipeline->resync,
		.modules = &pipeline->modules,
		.kernel = &pipeline->kernel,
		.tasks = &pipeline->tasks,
		.waits = &pipeline->waits,
		.live = &pipeline->live,
		.keep_interpreter = options->keep_interpreter,
		.waiting_bytes_max = options->waiting_bytes,
	};
}

static void connect_outputs(struct pipeline *pipeline, const struct pipeline_options *options)
{
	struct context *context = &pipeline->context;

	waits_init(&pipeline->waits, context);
	pipeline->live = (struct live){
		.context = context,
		.naming = &pipeline->naming,
		.jit = &pipeline->jit,
		.queue = options->occurrences,
		.with_processes = options->occurrences && options->live_processes,
	};
	pipeline->ledgers = (struct ledgers){
		.context = context, .live = &pipeline->live, .waits = &pipeline->waits};
	pipeline->aux = options->aux;
	pipeline->aux.walker = &pipeline->walker;
	pipeline->aux.ledgers = &pipeline->ledgers;
	pipeline->window = (struct window){.length_ns = options->window_ns,
					   .bytes_max = options->window_bytes};
}

int pipeline_create(const struct pipeline_options *options, struct pipeline **pipeline)
{
	struct pipeline *created = calloc(1, sizeof(*created));
	AUTO_CLOSE int recording_fd = options->recording_fd;

	if (!created) {
		bd_profile_destroy(options->profile);
		container_names_destroy(options->names);
		return -ENOMEM;
	}
	inbox_init(&created->inbox);
	pthread_mutex_init(&created->stats_lock, NULL);
	connect_parts(created, options);
	connect_outputs(created, options);

	struct context *context = &created->context;
	int status = context->prompt && context->patient ? 0 : -ENOMEM;

	if (!status && recording_fd >= 0)
		status = recorder_init(&created->recorder, context, take_fd(&recording_fd));
	status = status ?: unwind_workers_init(&created->workers, options->full_rate);
	status = status ?: ledgers_init(&created->ledgers)
			?: kernel_frames_init(&created->kernel, context)
			?: thread_start(&created->thread, "bd-pipeline", run, created);
	created->running = !status;
	if (status)
		pipeline_destroy(created);
	else
		*pipeline = created;
	return status;
}

void pipeline_destroy(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	if (pipeline->running) {
		inbox_send_quit(&pipeline->inbox);
		pthread_join(pipeline->thread, NULL);
	}
	unwind_workers_deinit(&pipeline->workers);
	pool_destroy(pipeline->context.prompt);
	pool_destroy(pipeline->context.patient);
	inbox_deinit(&pipeline->inbox);
	merge_deinit(&pipeline->merge);
	walker_deinit(&pipeline->walker);
	aux_chunks_deinit(&pipeline->aux);
	waits_deinit(&pipeline->waits);
	live_deinit(&pipeline->live);
	jit_deinit(&pipeline->jit);
	identifier_deinit(&pipeline->identifier);
	spaces_deinit(&pipeline->spaces);
	module_cache_deinit(&pipeline->modules);
	interpreters_deinit(&pipeline->interpreters);
	kernel_frames_deinit(&pipeline->kernel);
	cgroups_deinit(&pipeline->cgroups);
	ledgers_deinit(&pipeline->ledgers);
	recorder_deinit(&pipeline->recorder);
	vec_free(&pipeline->rates.changes);
	bd_profile_destroy(pipeline->context.profile);
	pthread_mutex_destroy(&pipeline->stats_lock);
	free(pipeline);
}

int pipeline_run(struct pipeline *pipeline, struct request *request)
{
	inbox_ask(&pipeline->inbox, request);
	inbox_await(&pipeline->inbox);
	return request->status;
}

struct bd_stats pipeline_stats(struct pipeline *pipeline)
{
	pthread_mutex_lock(&pipeline->stats_lock);

	struct bd_stats stats = pipeline->stats;

	pthread_mutex_unlock(&pipeline->stats_lock);
	return stats;
}
