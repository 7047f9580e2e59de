#include "collector/pipeline/pipeline.h"

#include "collector/pipeline/capture_thread.h"

#define URGENT_THREADS 3
#define BACKGROUND_THREADS 2
#define PRUNE_NS NS_PER_S
/* An address space is kept for this long after its end, for samples that come late. */
#define ENDED_SPACE_NS (2 * NS_PER_S)
/* The longest sleep between two rounds, while a part is busy and while none is. */
#define BUSY_SLEEP_NS (5 * NS_PER_MS)
#define IDLE_SLEEP_NS NS_PER_S

static void apply_metadata(struct pipeline *pipeline, struct record *record)
{
	/* perf reports the mappings of all processes, and not only the targets'. */
	if (record->kind == RECORD_MAPPING && !spaces_owner(&pipeline->spaces.table, record))
		return;
	live_add_record(&pipeline->live, record);
	address_spaces_apply(&pipeline->spaces, record);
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
		if (record->kind != RECORD_SAMPLE)
			call_parts(context, peek, record);
		if (record->kind == RECORD_ADOPT)
			call_parts(context, target_added);
		/* A function's description has no place in time, so a peek is all that it gets. */
		if (record->kind == RECORD_FUNCTION ||
		    context_check(context, merge_add(&pipeline->merge, record)))
			free(record);
	}
	call_parts(context, after_peek);
	ASSERT(batch->watermark >= context->watermark);
	context->watermark = batch->watermark;
	for (bool late; (record = lookahead_next(&pipeline->ahead, &late));)
		dispatch(pipeline, record, late);
}

static void prune(struct pipeline *pipeline)
{
	struct context *context = &pipeline->context;
	uint64_t merged = MIN(context->watermark, context->now);
	/* Hardware trace needs ended address spaces for longer. Without it `memory_ns` is 0. */
	uint64_t prune_before =
		merged - MIN(merged, ENDED_SPACE_NS + pipeline->aux.options->memory_ns);

	pipeline->last_pruned = context->now;
	context->prune_before =
		walker_is_behind(&pipeline->walker, prune_before) ? 0 : prune_before;
	call_parts(context, prune, merged);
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
	stats.cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) + pool_cpu_ns(context->urgent_pool) +
			pool_cpu_ns(context->background_pool);
	AUTO_LOCK(&pipeline->stats_lock);
	pipeline->stats = stats;
}

static void step_request(struct pipeline *pipeline)
{
	int answer = pipeline->request.step(pipeline, pipeline->request.arg);

	if (answer == STEP_AGAIN)
		return;
	pipeline->context.has_request = false;
	publish(pipeline);
	inbox_answer(&pipeline->inbox, answer);
	/* The window is not copied during a request, and the next may follow at once. */
	call_parts(&pipeline->context, flush);
}

static void run_round(struct pipeline *pipeline, struct inbox_batch *batch)
{
	struct context *context = &pipeline->context;
	bool advanced = batch->watermark > context->watermark;

	if (batch->request.step) {
		ASSERT(!context->has_request);
		pipeline->request = batch->request;
		context->has_request = true;
	}
	context->now = now_ns();
	finish_jobs(context, batch);
	walker_resume(&pipeline->walker);
	merge_records(pipeline, batch);
	do {
		walker_resume(&pipeline->walker);
		call_parts(context, poll);
		pool_start_workers(context->urgent_pool);
		pool_start_workers(context->background_pool);
		if (context->now - pipeline->last_pruned >= PRUNE_NS)
			prune(pipeline);
	} while (context->ready.first);
	context->has_published = advanced || context->has_request;
	if (context->has_published)
		publish(pipeline);
	call_parts(context, flush);
	if (context->has_request)
		step_request(pipeline);
	if (pipeline->capture_thread)
		capture_thread_let_rest(pipeline->capture_thread,
					!any_part(context, wants_fresh_samples, true));
	if (context->hurry_to > context->watermark && pipeline->capture_thread)
		capture_thread_flush(pipeline->capture_thread, context->hurry_to);
	context->hurry_to = 0;
}

static void *run(void *argument)
{
	struct pipeline *pipeline = argument;
	struct context *context = &pipeline->context;

	thread_set_priority(PRIORITY_HIGH);
	context->thread = pthread_self();
	for (struct inbox_batch batch = {0}; !batch.quit;) {
		bool is_busy = context->has_request || any_part(context, is_busy, true);

		batch = inbox_take(&pipeline->inbox,
				   now_ns() + (is_busy ? BUSY_SLEEP_NS : IDLE_SLEEP_NS));
		run_round(pipeline, &batch);
	}
	context->thread = 0;
	return NULL;
}

int pipeline_create(struct pipeline_inputs *inputs, struct pipeline **pipeline)
{
	struct pipeline *created = calloc(1, sizeof(*created));

	if (!created)
		return -ENOMEM;

	struct context *context = &created->context;

	inbox_init(&created->inbox);
	created->capture_thread = inputs->capture_thread;
	pthread_mutex_init(&created->stats_lock, NULL);
	*context = (struct context){
		.options = &inputs->plan.options,
		.events = inputs->plan.events.items,
		.capture = inputs->capture,
		.profile = plan_create_profile(&inputs->plan),
		.mailbox = &inputs->mailbox,
		.log = &inputs->mailbox.log,
		.urgent_pool = pool_create("bd-loader", URGENT_THREADS, PRIORITY_HIGH,
					   inbox_send_job, &created->inbox),
		.background_pool = pool_create("bd-names", BACKGROUND_THREADS, PRIORITY_NORMAL,
					       inbox_send_job, &created->inbox),
		.now = now_ns(),
	};

	int status =
		context->profile && context->urgent_pool && context->background_pool ? 0 : -ENOMEM;

	if (!status)
		pipeline_init_parts(created, inputs);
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
	pool_destroy(context->urgent_pool);
	pool_destroy(context->background_pool);
	inbox_deinit(&pipeline->inbox);
	merge_deinit(&pipeline->merge);
	vec_free(&pipeline->rates.changes);
	call_parts(context, deinit);
	record_list_clear(&context->found);
	bd_profile_destroy(context->profile);
	pthread_mutex_destroy(&pipeline->stats_lock);
	free(pipeline);
}

int pipeline_run(struct pipeline *pipeline, request_step_fn *step, void *arg)
{
	inbox_ask(&pipeline->inbox, (struct request){step, arg});
	return inbox_await(&pipeline->inbox);
}

struct bd_stats pipeline_stats(struct pipeline *pipeline)
{
	AUTO_LOCK(&pipeline->stats_lock);
	return pipeline->stats;
}
