#include "collector/pipeline/pipeline.h"

#define PROMPT_THREADS 3
#define PATIENT_THREADS 2
#define TIDY_NS NS_PER_S
/* An address space outlives its end by this much, for the samples that are late. */
#define AFTERLIFE_NS (2 * NS_PER_S)
/* The longest sleep between two rounds, while a part is busy and while none is. */
#define BUSY_SLEEP_NS (5 * NS_PER_MS)
#define IDLE_SLEEP_NS NS_PER_S

/* perf reports the mappings of all processes, and only the merge's order tells whose they are. */
static void adopt_perf_mapping(struct pipeline *pipeline, struct record *record, uint64_t space)
{
	identify_mapping(&pipeline->identifier, record);
	if (record->mapping.backing != BACKING_FILE)
		return;
	module_prefetch(&pipeline->modules, record);
	interpreters_note_mapping(&pipeline->interpreters, record, space);
}

static void apply_metadata(struct pipeline *pipeline, struct record *record)
{
	struct spaces *spaces = &pipeline->spaces;
	uint64_t owner = record->kind == RECORD_MAPPING ? spaces_owner(spaces, record) : 0;

	if (record->kind != RECORD_MAPPING || owner)
		live_add_record(&pipeline->live, record);
	if (owner && !record->space)
		adopt_perf_mapping(pipeline, record, owner);
	if (record->kind == RECORD_FORK && spaces->versions_by_time)
		interpreters_note_fork(&pipeline->interpreters, record);
	context_check(&pipeline->context,
		      spaces_apply(spaces, record, &pipeline->modules.binaries));
	call_parts(&pipeline->context, apply, record);
}

/* Takes over a record that the merge has released. */
static void dispatch(struct pipeline *pipeline, struct record *record, bool late)
{
	pipeline->context.reached = MAX(pipeline->context.reached, record->time);
	if (aux_chunks_take(&pipeline->aux, record))
		return;

	bool is_ours = ledgers_apply(&pipeline->ledgers, record, late);

	if (record->kind != RECORD_SAMPLE)
		apply_metadata(pipeline, record);
	else if (is_ours && record->sample.wait_half == WAIT_ENDS)
		waits_end(&pipeline->waits, record);
	else if (is_ours)
		walker_add(&pipeline->walker, TAKE(record));
	free(record);
}

static void finish_jobs(struct context *context, struct inbox_batch *batch)
{
	queue_drain(job, &batch->jobs) {
		struct pipeline_job *ours = (struct pipeline_job *)job;

		job->type->finish(job, ours->part);
		message_list_flush(&ours->messages, context->log);
		job->type->destroy(job);
	}
}

static void merge_records(struct pipeline *pipeline, struct inbox_batch *batch)
{
	struct context *context = &pipeline->context;
	struct record *record;

	record_list_move(&batch->records, &context->found);
	while ((record = record_list_pop(&batch->records))) {
		if (record->kind == RECORD_FUNCTION) {
			context_check(&pipeline->context,
				      functions_add(&pipeline->walker.functions, record,
						    pipeline->context.now));
			free(record);
			continue;
		}
		if (record->kind != RECORD_SAMPLE)
			call_parts(context, peek, record);
		if (record->kind == RECORD_ADOPT)
			call_parts(context, target_added);
		if (context_check(context, merge_add(&pipeline->merge, record)))
			free(record);
	}
	/* Files and containers may vanish while the samples are walked, so these start first. */
	module_cache_dispatch(&pipeline->modules);
	cgroups_poll(&pipeline->cgroups);
	ASSERT(batch->watermark >= context->watermark);
	context->watermark = batch->watermark;
	for (bool late; (record = lookahead_next(&pipeline->ahead, &late));)
		dispatch(pipeline, record, late);
}

static void tidy(struct pipeline *pipeline)
{
	struct context *context = &pipeline->context;
	uint64_t merged = MIN(context->watermark, context->now);
	uint64_t horizon =
		merged - MIN(merged, AFTERLIFE_NS + aux_chunks_memory_ns(&pipeline->aux));

	pipeline->last_tidied = context->now;
	context->horizon = walker_is_behind(&pipeline->walker, horizon) ? 0 : horizon;
	call_parts(context, tidy, merged);
}

static void poll_parts(struct pipeline *pipeline)
{
	struct context *context = &pipeline->context;

	call_parts(context, poll);
	pool_tend(context->prompt);
	pool_tend(context->patient);
	if (context->now - pipeline->last_tidied >= TIDY_NS)
		tidy(pipeline);
}

static void publish(struct pipeline *pipeline)
{
	struct context *context = &pipeline->context;
	struct profile_info *info = &context->profile->info;
	const struct capture_facts *facts = capture_facts(context->capture);
	struct bd_stats stats = {
		.ring_bytes = facts->ring_bytes,
		.backend = facts->backend,
		.overwritten_is_estimate = facts->overwritten_is_estimate,
		.mapping_source = facts->mapping_source,
	};

	if (context->sampling)
		info->end = MAX(info->start, MIN(context->watermark, context->now));
	call_parts(context, publish, &stats);
	stats.profile_bytes = profile_bytes(context->profile);
	stats.cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) + pool_cpu_ns(context->prompt) +
			pool_cpu_ns(context->patient);
	pthread_mutex_lock(&pipeline->stats_lock);
	pipeline->stats = stats;
	pthread_mutex_unlock(&pipeline->stats_lock);
}

static void step_request(struct pipeline *pipeline)
{
	if (!pipeline->request->step(pipeline, pipeline->request))
		return;
	pipeline->request = NULL;
	pipeline->context.has_request = false;
	publish(pipeline);
	inbox_answer(&pipeline->inbox);
	/* If requests follow each other closely, this is the window's only chance. */
	window_poll(&pipeline->window);
}

static void run_round(struct pipeline *pipeline, struct inbox_batch *batch)
{
	struct context *context = &pipeline->context;
	bool advanced = batch->watermark > context->watermark;

	ASSERT(!pipeline->request || !batch->request);
	pipeline->request = pipeline->request ?: batch->request;
	context->has_request = pipeline->request;
	context->now = now_ns();
	finish_jobs(context, batch);
	walker_resume(&pipeline->walker);
	merge_records(pipeline, batch);
	do {
		walker_resume(&pipeline->walker);
		poll_parts(pipeline);
	} while (context->ready.first);
	if (advanced || pipeline->request)
		publish(pipeline);
	/* What leaves the pipeline comes last, so that it includes the losses just published. */
	live_flush(&pipeline->live);
	if (advanced) {
		window_poll(&pipeline->window);
		recorder_poll(&pipeline->recorder);
	}
	if (pipeline->request)
		step_request(pipeline);
}

static bool is_busy(const struct context *context)
{
	for_each_part(part, context) {
		if (part->is_busy && part->is_busy(part->self))
			return true;
	}
	return context->has_request;
}

static void *run(void *argument)
{
	struct pipeline *pipeline = argument;
	struct context *context = &pipeline->context;

	thread_set_urgency(URGENT);
	context->thread = pthread_self();
	for (struct inbox_batch batch = {0}; !batch.quit;) {
		batch = inbox_take(&pipeline->inbox,
				   now_ns() + (is_busy(context) ? BUSY_SLEEP_NS : IDLE_SLEEP_NS));
		run_round(pipeline, &batch);
	}
	context->thread = 0;
	return NULL;
}

int pipeline_create(const struct pipeline_options *options, struct pipeline **pipeline)
{
	struct pipeline *created = calloc(1, sizeof(*created));

	if (!created)
		return -ENOMEM;

	struct context *context = &created->context;

	inbox_init(&created->inbox);
	pthread_mutex_init(&created->stats_lock, NULL);
	*context = (struct context){
		.options = &options->plan->options,
		.events = options->plan->events.items,
		.capture = options->capture,
		.profile = plan_create_profile(options->plan),
		.mailbox = options->mailbox,
		.log = &options->mailbox->log,
		.prompt = pool_create("bd-loader", PROMPT_THREADS, URGENT, inbox_send_job,
				      &created->inbox),
		.patient = pool_create("bd-names", PATIENT_THREADS, LEISURELY, inbox_send_job,
				       &created->inbox),
		.now = now_ns(),
	};

	int status = context->profile && context->prompt && context->patient ? 0 : -ENOMEM;

	if (!status)
		pipeline_init_parts(created, options);
	for_each_part(part, context) {
		if (!status && part->start)
			status = part->start(part->self);
	}
	status = status ?: thread_start(&created->thread, "bd-pipeline", run, created);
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

	struct context *context = &pipeline->context;

	if (pipeline->running) {
		inbox_send_quit(&pipeline->inbox);
		pthread_join(pipeline->thread, NULL);
	}
	pool_destroy(context->prompt);
	pool_destroy(context->patient);
	inbox_deinit(&pipeline->inbox);
	merge_deinit(&pipeline->merge);
	call_parts(context, deinit);
	record_list_clear(&context->found);
	bd_profile_destroy(context->profile);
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
