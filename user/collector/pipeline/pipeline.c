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
		pipeline->repairs.wanted = pipeline->waits.sweeper.wanted = true;
	else if (record->kind == RECORD_MAPPING && record->mapping.backing == BACKING_FILE &&
		 record->space)
		code_prefetch(&pipeline->code, record);
}

static void dispatch(struct pipeline *pipeline, struct record *record, bool late)
{
	pipeline->live.reached = MAX(pipeline->live.reached, record->time);
	if (aux_chunks_take(&pipeline->aux, record))
		return;
	if (accounts_apply(&pipeline->accounts, record, late) && record->kind == RECORD_SAMPLE) {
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
		code_prefetch(&pipeline->code, record);
		interpreters_note_mapping(&pipeline->interpreters, record,
					  spaces_owner(&pipeline->spaces, record));
	}
	if (record->kind == RECORD_FORK && pipeline->spaces.versions_by_time)
		interpreters_note_fork(&pipeline->interpreters, record);
	workshop_check(&pipeline->shop,
		       spaces_apply(&pipeline->spaces, record, &pipeline->code.binaries));
	if (record->kind == RECORD_FORK || record->kind == RECORD_EXIT)
		workshop_check(&pipeline->shop, labelling_note(pipeline->tasks.labelling, record));
	jit_apply(&pipeline->jit, record);
	kernel_frames_apply(&pipeline->kernel, record);
	free(record);
}

static void finish_jobs(struct pipeline *pipeline, struct job *jobs)
{
	for (struct job *job = jobs, *next; job; job = next) {
		struct errand *errand = (struct errand *)job;

		next = job->next;
		job->type->finish(job, errand->part);
		message_list_flush(&errand->messages, pipeline->shop.log);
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

static void release_with_scouts(struct pipeline *pipeline)
{
	struct walker *walker = &pipeline->walker;

	while ((walker->scouted =
			scouts_next(&pipeline->scouts, &pipeline->merge, pipeline->watermark)))
		dispatch(pipeline, walker->scouted->record, walker->scouted->late);
}

static void merge_records(struct pipeline *pipeline, struct delivery *delivery)
{
	struct record *record;

	record_list_move(&delivery->records, &pipeline->waits.sweeper.found);
	while ((record = record_list_pop(&delivery->records))) {
		if (record->kind == RECORD_FUNCTION) {
			workshop_check(&pipeline->shop, functions_add(&pipeline->walker.functions,
								      record, pipeline->shop.now));
			free(record);
			continue;
		}
		peek(pipeline, record);
		if (workshop_check(&pipeline->shop, merge_add(&pipeline->merge, record)))
			free(record);
	}
	code_cache_dispatch(&pipeline->code);
	cgroups_poll(&pipeline->cgroups);
	pipeline->watermark = delivery->watermark;
	if (pipeline->scouts.crew)
		release_with_scouts(pipeline);
	else
		release_alone(pipeline);
}

static void tidy(struct pipeline *pipeline)
{
	uint64_t reached = MIN(pipeline->watermark, pipeline->shop.now);
	uint64_t afterlife = AFTERLIFE_NS + aux_chunks_memory_ns(&pipeline->aux);

	pipeline->last_tidied = pipeline->shop.now;
	if (reached > afterlife && !walker_is_behind(&pipeline->walker, reached - afterlife)) {
		spaces_forget(&pipeline->spaces, reached - afterlife);
		labelling_tidy(pipeline->tasks.labelling, reached - afterlife);
	}
	aux_chunks_tidy(&pipeline->aux, reached);
	code_cache_tidy(&pipeline->code);
	interpreters_tidy(&pipeline->interpreters);
	functions_tidy(&pipeline->walker.functions, reached);
	cgroups_tidy(&pipeline->cgroups);
}

static void poll_parts(struct pipeline *pipeline)
{
	struct workshop *shop = &pipeline->shop;

	pipeline->repairs.wanted |= pipeline->cgroups.gained_target ||
				    (pipeline->tasks.missed_cgroup &&
				     pipeline->repairs.last_start + TIDY_NS < shop->now);
	pipeline->waits.sweeper.wanted |= pipeline->cgroups.gained_target;
	pipeline->cgroups.gained_target = false;
	pipeline->tasks.missed_cgroup &= !pipeline->repairs.wanted;
	repairs_poll(&pipeline->repairs, !pipeline->sampling);
	/* Before the readers go to their next jobs, since a symbolizer is made from one. */
	naming_poll(&pipeline->naming, pipeline->request || pipeline->live.first);
	code_cache_dispatch(&pipeline->code);
	code_cache_give_up(&pipeline->code, shop->now - MIN(shop->now, PATIENCE_NS));
	jit_poll(&pipeline->jit);
	kernel_frames_poll(&pipeline->kernel);
	cgroups_poll(&pipeline->cgroups);
	if (pipeline->sampling)
		waits_poll(&pipeline->waits, pipeline->watermark);
	pool_tend(shop->prompt);
	pool_tend(shop->patient);
	if (shop->now - pipeline->last_tidied >= TIDY_NS)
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
	struct workshop *shop = &pipeline->shop;
	struct profile_info *info = &shop->profile->info;
	const struct capture_facts *facts = capture_facts(shop->capture);

	accounts_update(&pipeline->accounts);
	aux_chunks_publish(&pipeline->aux);
	if (pipeline->sampling)
		info->end = MAX(info->start, MIN(pipeline->watermark, shop->now));
	/* Reading the processes that were there first mends no loss. */
	if (info->metadata_dropped)
		info->metadata_resyncs += pipeline->spaces.repairs;
	pipeline->spaces.repairs = 0;
	window_count_late(&pipeline->window, shop->profile);

	struct bd_stats stats = {
		.metadata_delivered = info->metadata_delivered,
		.metadata_dropped = info->metadata_dropped,
		.metadata_resyncs = info->metadata_resyncs,
		.ring_bytes = facts->ring_bytes,
		.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + pool_cpu_ns(shop->prompt) +
			  pool_cpu_ns(shop->patient) +
			  (pipeline->scouts.crew ? crew_cpu_ns(pipeline->scouts.crew) : 0),
		.backend = facts->backend,
		.overwritten_is_estimate = facts->overwritten_is_estimate,
		.mapping_source = facts->mapping_source,
		.unpaired_waits = pipeline->waits.unpaired,
		.profile_bytes = profile_bytes(shop->profile),
		.window_evicted = pipeline->window.evicted,
	};

	memcpy(stats.stacks, pipeline->walker.stacks, sizeof(stats.stacks));
	for (size_t i = 0; i < shop->profile->events.count && !shop->events[i].hidden; i++)
		add_ledger(&stats.samples, &shop->profile->events.items[i].ledger);
	pthread_mutex_lock(&pipeline->stats_lock);
	pipeline->stats = stats;
	pthread_mutex_unlock(&pipeline->stats_lock);
}

static void run_round(struct pipeline *pipeline, struct delivery *delivery)
{
	bool advanced = delivery->watermark > pipeline->watermark;

	pipeline->shop.now = now_ns();
	pipeline->request = pipeline->request ?: delivery->request;
	finish_jobs(pipeline, delivery->jobs);
	walker_resume(&pipeline->walker);
	merge_records(pipeline, delivery);
	do {
		walker_resume(&pipeline->walker);
		aux_chunks_poll(&pipeline->aux);
		poll_parts(pipeline);
	} while (pipeline->shop.ready.first);
	spares_return(capture_facts(pipeline->shop.capture)->spares, &pipeline->walker.spent);
	if (advanced || pipeline->request)
		publish(pipeline);
	live_poll(&pipeline->live);
	if (advanced)
		window_poll(pipeline);
	if (pipeline->sampling && advanced && recorder_poll(&pipeline->recorder))
		pipeline->accounts.sealed_losses = pipeline->shop.profile->losses.count;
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
		bool busy = pipeline->request || pipeline->walker.oldest ||
			    (pipeline->repairs.wanted && !pipeline->repairs.closed) ||
			    pipeline->cgroups.next_lookup < pipeline->shop.now + 10 * BUSY_SLEEP_NS;

		delivery = inbox_take(&pipeline->inbox,
				      now_ns() + (busy ? BUSY_SLEEP_NS : IDLE_SLEEP_NS));
		run_round(pipeline, &delivery);
	}
	return NULL;
}

static void connect_parts(struct pipeline *pipeline, const struct pipeline_options *options)
{
	struct workshop *shop = &pipeline->shop;

	*shop = (struct workshop){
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
	code_cache_init(&pipeline->code, shop);
	pipeline->jit = (struct jit){
		.shop = shop, .spaces = &pipeline->spaces, .jvm_attach = options->jvm_attach};
	pipeline->code.jit = &pipeline->jit;
	pipeline->naming = (struct naming){
		.cache = &pipeline->code,
		.debug_dirs = options->debug_dirs,
		.no_dwarf = options->no_dwarf,
	};
	pipeline->cgroups = (struct cgroups){
		.shop = shop,
		.targets = options->targets,
		.resolver = options->resolver,
		.names = options->names,
		.next_lookup = UINT64_MAX,
	};
	pipeline->tasks.labelling = options->labelling;
	pipeline->tasks.cgroups = &pipeline->cgroups;
	pipeline->tasks.label_hierarchy = options->label_hierarchy;
	pipeline->interpreters = (struct interpreters){.shop = shop, .spaces = &pipeline->spaces};
	pipeline->repairs = (struct repairs){
		.shop = shop,
		.spaces = &pipeline->spaces,
		.binaries = &pipeline->code.binaries,
		.interpreters = &pipeline->interpreters,
		.cgroups = &pipeline->cgroups,
		.wanted = true,
	};
	pipeline->scouts = (struct scouts){
		.spaces = &pipeline->spaces, .code = &pipeline->code, .tasks = &pipeline->tasks};
	pipeline->walker = (struct walker){
		.shop = shop,
		.spaces = &pipeline->spaces,
		.repairs = &pipeline->repairs,
		.code = &pipeline->code,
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
	struct workshop *shop = &pipeline->shop;

	waits_init(&pipeline->waits, shop);
	pipeline->live = (struct live){
		.shop = shop,
		.naming = &pipeline->naming,
		.jit = &pipeline->jit,
		.queue = options->occurrences,
		.with_processes = options->occurrences && options->live_processes,
	};
	pipeline->accounts =
		(struct accounts){.shop = shop, .live = &pipeline->live, .waits = &pipeline->waits};
	pipeline->aux = options->aux;
	pipeline->aux.walker = &pipeline->walker;
	pipeline->aux.accounts = &pipeline->accounts;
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

	struct workshop *shop = &created->shop;
	int status = shop->prompt && shop->patient ? 0 : -ENOMEM;

	if (!status && recording_fd >= 0)
		status = recorder_init(&created->recorder, shop, take_fd(&recording_fd));
	status = status ?: scouts_init(&created->scouts, options->full_rate);
	status = status ?: accounts_init(&created->accounts)
			?: kernel_frames_init(&created->kernel, shop)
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
	scouts_deinit(&pipeline->scouts);
	pool_destroy(pipeline->shop.prompt);
	pool_destroy(pipeline->shop.patient);
	inbox_deinit(&pipeline->inbox);
	merge_deinit(&pipeline->merge);
	walker_deinit(&pipeline->walker);
	aux_chunks_deinit(&pipeline->aux);
	waits_deinit(&pipeline->waits);
	live_deinit(&pipeline->live);
	jit_deinit(&pipeline->jit);
	identifier_deinit(&pipeline->identifier);
	spaces_deinit(&pipeline->spaces);
	code_cache_deinit(&pipeline->code);
	interpreters_deinit(&pipeline->interpreters);
	kernel_frames_deinit(&pipeline->kernel);
	cgroups_deinit(&pipeline->cgroups);
	accounts_deinit(&pipeline->accounts);
	recorder_deinit(&pipeline->recorder);
	vec_free(&pipeline->rates.changes);
	bd_profile_destroy(pipeline->shop.profile);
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
