#include "collector/runtimes/runtimes.h"

#include "runtime/frame_pointer.h"
#include "runtime/interpreter.h"

/* With more than a few processes, the pause between two polls is this long for each process. */
#define POLL_PAUSE_NS (20 * NS_PER_US)
#define FEW_PROCESSES 256
/* How long a request for a profile waits for names, and how long a live event does. */
#define CATCH_UP_NS (2 * JOB_TIMEOUT_NS)
#define LIVE_TIMEOUT_NS NS_PER_S

/* One runtime in one process. The runtime's state follows it. */
struct instance {
	struct instance *next;
	const struct runtime *runtime;
	struct runtime_process process;
	struct wait_queue waiters;
	uint64_t waiting_since; /* when a sample first waited for the next reading, or 0 */
};

struct process_runtimes {
	struct instance *first;	       /* in the order in which they are asked */
	struct runtime_process common; /* what each instance starts with */
	/* The address space's version and number of mappings, when they were last searched. */
	uint64_t version, mapping_count;
};

struct reading_job {
	struct pipeline_job base;
	struct instance *instance; /* not to be touched by the job */
	const struct runtime *runtime;
	void *reading;
	struct runtime_process process; /* a copy, for its ids */
	uint64_t began;
};

static void free_process(struct process_runtimes *process)
{
	queue_drain(instance, process) {
		if (instance->runtime->deinit)
			instance->runtime->deinit(&instance->process);
		free(instance);
	}
	free(process);
}

static void deinit(void *self)
{
	struct runtimes *runtimes = self;

	map_for_each(entry, &runtimes->processes)
		free_process(entry->value);
	map_deinit(&runtimes->processes);
	for (size_t i = 0; i < RUNTIMES_MAX; i++)
		free(runtimes->shared[i]);
}

/* Gives the process the table's runtime at `index`, unless it has it already. */
static int add_instance(struct runtimes *runtimes, struct process_runtimes *process, size_t index)
{
	const struct runtime *runtime = runtimes->table[index];
	struct instance **place = &process->first;
	void **shared = &runtimes->shared[index];

	queue_for_each(known, process) {
		if (known->runtime == runtime)
			return 0;
		if (!known->runtime->is_fallback || runtime->is_fallback)
			place = &known->next;
	}
	if (runtime->shared_size && !*shared && !(*shared = calloc(1, runtime->shared_size)))
		return -ENOMEM;

	struct instance *instance = calloc(1, sizeof(*instance) + runtime->state_size);

	if (!instance)
		return -ENOMEM;
	*instance = (struct instance){.next = *place, runtime, process->common};
	instance->process.state = instance + 1;
	instance->process.shared = *shared;
	*place = instance;
	queue_for_each(other, process) {
		if (other->runtime->is_fallback && !process->first->runtime->is_fallback)
			other->process.stands_in_for = process->first->runtime;
	}
	if (runtime->init)
		runtime->init(&instance->process);
	return 0;
}

static bool owns_file(const struct runtime *runtime, const char *path)
{
	return runtime->owns_file && runtime->owns_file(path);
}

/* Looks for runtimes in the mappings, if those have changed. `space` may be NULL. */
static int recognise(struct runtimes *runtimes, struct process_runtimes *process,
		     const struct space *space)
{
	const struct mappings *mappings = space ? space->mappings : NULL;

	/* A resync adds mappings without changing the version. */
	if (!mappings ||
	    (process->version == space->version && process->mapping_count == mappings->count))
		return 0;
	process->version = space->version;
	process->mapping_count = mappings->count;
	for (size_t i = 0; i < mappings->count; i++) {
		const struct binary *binary = mappings->items[i].binary;

		for (size_t index = 0; binary && runtimes->table[index]; index++) {
			if (owns_file(runtimes->table[index], binary->path) &&
			    add_instance(runtimes, process, index))
				return -ENOMEM;
		}
	}
	return 0;
}

/* A runtime with a walk in BPF is recognised by its file's contents, whatever the name is. */
static int recognise_by_walk(struct runtimes *runtimes, struct process_runtimes *process,
			     const struct interpreted_stack *stack)
{
	for (size_t index = 0; stack && runtimes->table[index]; index++) {
		const struct runtime *runtime = runtimes->table[index];

		if (runtime->interpreter && runtime->interpreter->walk == stack->runtime &&
		    (runtime->name_frame || runtime->unwind_frame))
			return add_instance(runtimes, process, index);
	}
	return 0;
}

/* `record` is from one of the process's threads. NULL without memory. */
static struct process_runtimes *process_of(struct runtimes *runtimes, uint64_t space,
					   const struct record *record)
{
	struct process_runtimes *process = map_get(&runtimes->processes, space);

	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	if (!process || map_put(&runtimes->processes, space, process)) {
		free(process);
		return NULL;
	}
	process->common = (struct runtime_process){&runtimes->host, record->pid, record->tid, space,
						   .seen_at = record->time};
	for (size_t index = 0; runtimes->table[index]; index++) {
		if (runtimes->table[index]->is_fallback && add_instance(runtimes, process, index))
			return NULL;
	}
	return process;
}

/* A process is added at its first mapping, since it may have exited before a sample is walked. */
static void apply(void *self, const struct record *record)
{
	struct runtimes *runtimes = self;
	uint64_t space =
		record->kind == RECORD_MAPPING ? spaces_owner(runtimes->spaces, record) : 0;

	if (!space || record->mapping.backing == BACKING_VDSO)
		return;

	bool generates_code = record->mapping.backing == BACKING_NONE;

	for (size_t index = 0; runtimes->table[index] && !generates_code; index++)
		generates_code = owns_file(runtimes->table[index], record->mapping.path);
	if (generates_code && !process_of(runtimes, space, record))
		context_check(runtimes->context, -ENOMEM);
}

static bool is_overdue(const struct runtimes *runtimes, const struct instance *instance)
{
	return instance->waiting_since &&
	       runtimes->context->now - instance->waiting_since > JOB_TIMEOUT_NS;
}

/* Asks the runtimes in turn to name or to unwind a frame. STEP_NOT_MINE if none does. */
static int ask(struct runtimes *runtimes, struct process_runtimes *process,
	       struct runtime_step *step, bool unwinds, struct waiter *waiter)
{
	queue_for_each(instance, process) {
		int (*hook)(struct runtime_process *, struct runtime_step *) =
			unwinds ? instance->runtime->unwind_frame : instance->runtime->name_frame;

		instance->process.tid = step->sample->tid;
		step->may_wait = waiter && !is_overdue(runtimes, instance);

		int result = hook ? hook(&instance->process, step) : STEP_NOT_MINE;

		if (result == STEP_NEEDS_READING) {
			ASSERT(step->may_wait && instance->runtime->begin_reading);
			instance->waiting_since = instance->waiting_since ?: runtimes->context->now;
			return wait_in(&instance->waiters, waiter);
		}
		if (result <= STEP_DONE) {
			instance->process.sampled_at =
				MAX(instance->process.sampled_at, step->sample->time);
			return result;
		}
	}
	return STEP_NOT_MINE;
}

int runtimes_step(struct runtimes *runtimes, struct runtime_step *step, bool unwinds,
		  struct waiter *waiter)
{
	uint64_t space = step->sample->space;
	struct process_runtimes *process = process_of(runtimes, space, step->sample);

	if (!process || recognise(runtimes, process, spaces_find(runtimes->spaces, space)) ||
	    recognise_by_walk(runtimes, process, step->sample->sample.interpreted))
		return -ENOMEM;
	/* If no runtime names the frame, it is the unknown one. */
	step->frame = 0;

	int status = ask(runtimes, process, step, false, waiter);

	if (status < 0 || !unwinds)
		return MIN(status, 0);
	status = ask(runtimes, process, step, true, waiter);
	return status == STEP_NOT_MINE ? step_by_frame_pointer(step, FRAME_POINTERS_UNKNOWN)
				       : status;
}

static void run_reading(struct job *base)
{
	struct reading_job *job = (struct reading_job *)base;
	const struct logger log = message_list_logger(&job->base.messages);
	CLEANUP(runtime_reader_deinit) struct runtime_reader reader;

	runtime_reader_init(&reader, job->process.pid, job->process.tid, job->process.seen_at,
			    &log);
	job->runtime->read(job->reading, &reader);
}

static void finish_reading(struct job *base, void *context)
{
	struct reading_job *job = (struct reading_job *)base;
	struct instance *instance = job->instance;

	ASSERT(instance->process.is_reading);
	instance->process.is_reading = false;
	instance->process.read_at = job->began;
	instance->waiting_since = 0;
	context_check(context, job->runtime->end_reading(&instance->process, TAKE(job->reading)));
	wake_all(context, &instance->waiters);
}

static void destroy_reading(struct job *base)
{
	struct reading_job *job = (struct reading_job *)base;

	if (job->reading)
		job->runtime->free_reading(job->reading);
	pipeline_job_free(&job->base);
}

static void start_reading(struct context *context, struct instance *instance,
			  const struct space *space)
{
	static const struct job_type type = {run_reading, finish_reading, destroy_reading};
	void *reading = instance->runtime->begin_reading(&instance->process, space);

	if (!reading)
		return;

	struct reading_job *job = pipeline_job_create(context, sizeof(*job), &type, context);

	if (!job) {
		instance->runtime->free_reading(reading);
		return;
	}
	job->instance = instance;
	job->runtime = instance->runtime;
	job->reading = reading;
	job->began = context->now;
	job->process = instance->process;
	instance->process.is_reading = true;
	pool_submit(context->urgent_pool, &job->base.job);
}

static void advise(struct process_runtimes *process)
{
	queue_for_each(instance, process) {
		if (instance->runtime->advise && instance->process.sampled_at)
			instance->runtime->advise(&instance->process);
	}
}

/* Returns whether the process has been freed. */
static bool poll_process(void *value, void *arg)
{
	struct process_runtimes *process = value;
	struct runtimes *runtimes = arg;
	const struct space *space = spaces_find(runtimes->spaces, process->common.space);
	bool is_busy = false;

	context_check(runtimes->context, recognise(runtimes, process, space));
	queue_for_each(instance, process) {
		if (is_overdue(runtimes, instance))
			wake_all(runtimes->context, &instance->waiters);
		if (instance->runtime->begin_reading && !instance->process.is_reading)
			start_reading(runtimes->context, instance, space);
		is_busy |= instance->process.is_reading || instance->waiters.first;
	}
	if (is_busy || (space && !space->ended))
		return false;
	advise(process);
	if (!space)
		free_process(process);
	return !space;
}

static void poll_all(struct runtimes *runtimes)
{
	runtimes->polled_at = runtimes->context->now;
	map_remove_if(&runtimes->processes, poll_process, runtimes);
}

static void poll_runtimes(void *self)
{
	struct runtimes *runtimes = self;
	size_t count = runtimes->processes.count;

	if (count <= FEW_PROCESSES ||
	    runtimes->context->now - runtimes->polled_at >= count * POLL_PAUSE_NS)
		poll_all(runtimes);
}

/* Whether a runtime that has handled a sample since `since` has not yet read up to `time`. */
static bool has_pending_names(const struct process_runtimes *process, uint64_t since, uint64_t time)
{
	queue_for_each(instance, process) {
		if (instance->runtime->named_until && instance->process.sampled_at >= since &&
		    instance->runtime->named_until(&instance->process) < time)
			return true;
	}
	return false;
}

bool runtimes_have_named(const struct runtimes *runtimes, uint64_t space, uint64_t time)
{
	const struct process_runtimes *process = map_get(&runtimes->processes, space);

	return !process || !has_pending_names(process, time, time) ||
	       runtimes->context->now > time + LIVE_TIMEOUT_NS;
}

bool runtimes_catch_up(struct runtimes *runtimes, uint64_t time)
{
	runtimes->host.asked_at = time;
	poll_all(runtimes);
	map_for_each(entry, &runtimes->processes) {
		if (has_pending_names(entry->value, 1, time) &&
		    runtimes->context->now - time < CATCH_UP_NS)
			return false;
	}
	map_for_each(entry, &runtimes->processes)
		advise(entry->value);
	return true;
}

static void remap(void *self, struct selection *selection)
{
	struct runtimes *runtimes = self;

	map_for_each(entry, &runtimes->processes) {
		struct process_runtimes *process = entry->value;

		queue_for_each(instance, process) {
			if (instance->runtime->remap)
				instance->runtime->remap(&instance->process, selection);
		}
	}
}

PART runtimes_init(struct runtimes *runtimes, struct context *context, const struct spaces *spaces,
		   const struct runtime *const *table)
{
	*runtimes = (struct runtimes){
		.context = context,
		.spaces = spaces,
		.table = table,
		.host = {&context->profile, &context->now, context->log,
			 .may_attach = context->options->jvm_attach},
	};
	return (struct part){runtimes, .apply = apply, .poll = poll_runtimes, .remap = remap,
			     .deinit = deinit};
}
