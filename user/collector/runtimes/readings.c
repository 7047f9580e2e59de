/*
 * Runs the runtimes' readings on a pool, and makes sure that each has read the right address space.
 *
 * After an exec a pid leads to other memory, which may hold the same runtime at the same addresses.
 * But an open /proc/PID/mem stays with the address space that it was opened on. So the reading that
 * opens it is held until the merge has passed that moment, which shows whether the address space
 * was still there. Later readings use the same descriptor, and need not be held while it works.
 */
#include <fcntl.h>
#include <sys/resource.h>

#include "collector/runtimes/process.h"

/* The open memories get at most this fraction of the descriptors. Others are opened each time. */
#define DESCRIPTORS_FRACTION 8

struct thread_ids {
	uint32_t tid, own_tid;
};

struct reading {
	struct reading *next;
	const struct runtime *runtime;
	void *own; /* the runtime's */
	uint32_t pid, tid;
	uint64_t seen_at, began, opened_at, ended;
	int memory;
	bool may_open, has_read, is_alive;
	bool names_threads;
	VEC(struct thread_ids) threads; /* those whose own ids are wanted */
	/* Only the pipeline's thread uses these. */
	struct process_runtimes *process;
	struct instance *instance;
};

struct reading_job {
	struct pipeline_job base;
	struct reading *reading;
};

static void free_reading(struct reading *reading)
{
	if (!reading)
		return;
	if (reading->own)
		reading->runtime->free_reading(reading->own);
	close_fd(&reading->memory);
	vec_free(&reading->threads);
	free(reading);
}

static void run(struct job *base)
{
	struct reading_job *job = (struct reading_job *)base;
	struct reading *reading = job->reading;
	const struct logger log = message_list_logger(&job->base.messages);
	CLEANUP(runtime_reader_deinit) struct runtime_reader reader;

	runtime_reader_init(&reader, reading->pid, reading->tid, reading->seen_at, &log);
	reader.memory = take_fd(&reading->memory);
	reader.is_gone = !reading->may_open;
	if (reading->may_open && runtime_reader_is_alive(&reader))
		reading->opened_at = now_ns();
	else if (reading->may_open)
		close_fd(&reader.memory);
	reader.is_gone = reader.memory < 0;
	vec_for_each(ids, &reading->threads)
		ids->own_tid = runtime_reader_own_tid(&reader, ids->tid);
	reading->runtime->read(reading->own, &reader);
	reading->has_read = reader.has_read;
	reading->is_alive = runtime_reader_is_alive(&reader);
	reading->memory = take_fd(&reader.memory);
	reading->ended = now_ns();
}

/* The runtime is told which threads the names are for, before it gives them. */
static void begin_naming(struct instance *instance, const struct reading *reading)
{
	vec_for_each(ids, &reading->threads)
		thread_names_identify(&instance->thread_names, ids->tid, ids->own_tid);
	instance->thread_names.read_at = reading->began;
	instance->thread_names.listed = 0;
}

static void end(struct runtimes *runtimes, struct reading *reading)
{
	struct instance *instance = reading->instance;

	ASSERT(instance->process.is_reading);
	instance->process.is_reading = false;
	instance->waiting_since = 0;
	if (!instance->is_lost) {
		instance->process.read_at = reading->began;
		if (reading->names_threads)
			begin_naming(instance, reading);
		context_check(runtimes->context, reading->runtime->end_reading(&instance->process,
									       TAKE(reading->own)));
	}
	wake_all(runtimes->context, &instance->waiters);
	free_reading(reading);
}

/* Whether the address space still existed at `time`, which the merge has passed. */
static bool existed_at(const struct runtimes *runtimes, const struct process_runtimes *process,
		       uint64_t time)
{
	const struct space *space = spaces_find(runtimes->spaces, process->common.space);
	uint64_t exec_at = process->common.exec_at;

	if (!space || (exec_at && exec_at <= time))
		return false;
	if (space->ended)
		return space->ended > time;
	/* Once the rings are no longer drained, an exec would go unseen. */
	return !exec_at && time < runtimes->drained_until;
}

static void keep_memory(struct runtimes *runtimes, struct reading *reading)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	if (reading->process->memory >= 0 || !reading->is_alive ||
	    runtimes->open_memories >= limit.rlim_cur / DESCRIPTORS_FRACTION)
		return;
	reading->process->memory = take_fd(&reading->memory);
	runtimes->open_memories++;
}

void readings_close_memory(struct runtimes *runtimes, struct process_runtimes *process)
{
	runtimes->open_memories -= process->memory >= 0;
	close_fd(&process->memory);
}

void readings_release(struct runtimes *runtimes)
{
	uint64_t watermark = runtimes->context->watermark;

	if (watermark != UINT64_MAX)
		runtimes->drained_until = watermark;
	while (runtimes->held.first && runtimes->held.first->ended < watermark) {
		struct reading *reading = queue_pop(&runtimes->held);

		if (reading->opened_at &&
		    existed_at(runtimes, reading->process, reading->opened_at))
			keep_memory(runtimes, reading);
		else if (reading->opened_at && reading->has_read)
			reading->instance->is_lost = true;
		end(runtimes, reading);
	}
}

static void finish(struct job *base, void *part)
{
	struct runtimes *runtimes = part;
	struct reading *reading = TAKE(((struct reading_job *)base)->reading);

	if (reading->is_alive && !reading->opened_at) {
		end(runtimes, reading);
		return;
	}
	queue_push(&runtimes->held, reading);
	context_hurry(runtimes->context, reading->ended + 1);
}

static void destroy(struct job *base)
{
	struct reading_job *job = (struct reading_job *)base;

	free_reading(job->reading);
	pipeline_job_free(&job->base);
}

static int list_threads(struct reading *reading, const struct thread_names *names)
{
	map_for_each(entry, &names->by_tid) {
		const struct named_thread *thread = entry->value;

		if (!thread->own_tid &&
		    vec_push(&reading->threads, (struct thread_ids){thread->tid, 0}))
			return -ENOMEM;
	}
	return 0;
}

/* The runtime has no names to give just now, so the samples go on without them. */
static void pass_over_names(struct context *context, struct instance *instance)
{
	map_for_each(entry, &instance->thread_names.by_tid)
		thread_names_identify(&instance->thread_names, entry->key, 0);
	instance->thread_names.read_at = context->now;
	instance->waiting_since = 0;
	wake_all(context, &instance->waiters);
}

void readings_start(struct runtimes *runtimes, struct process_runtimes *process,
		    struct instance *instance, const struct space *space)
{
	static const struct job_type type = {run, finish, destroy};
	struct context *context = runtimes->context;
	const struct runtime *runtime = instance->process.runtime;
	void *own = runtime->begin_reading(&instance->process, space);
	bool names_threads = instance->process.wants_thread_names;

	instance->process.wants_thread_names = false;
	if (!own) {
		if (names_threads)
			pass_over_names(context, instance);
		return;
	}

	struct reading *reading = malloc(sizeof(*reading));

	if (!reading) {
		runtime->free_reading(own);
		context_check(context, -ENOMEM);
		return;
	}
	*reading = (struct reading){
		.runtime = runtime,
		.own = own,
		.pid = instance->process.pid,
		.tid = instance->process.tid,
		.seen_at = instance->process.seen_at,
		.began = context->now,
		/* A job owns all that it touches, since it may outlive the collector. */
		.memory = process->memory < 0 ? -1 : fcntl(process->memory, F_DUPFD_CLOEXEC, 0),
		.may_open = process->memory < 0 && space && !space->ended &&
			    !process->common.exec_at && context->watermark != UINT64_MAX,
		.names_threads = names_threads,
		.process = process,
		.instance = instance,
	};

	int status = names_threads ? list_threads(reading, &instance->thread_names) : 0;
	struct reading_job *job =
		context_check(context, status)
			? NULL
			: pipeline_job_create(context, sizeof(*job), &type, runtimes);

	if (!job) {
		free_reading(reading);
		return;
	}
	job->reading = reading;
	instance->process.is_reading = true;
	pool_submit(context->urgent_pool, &job->base.job);
}

void readings_deinit(struct runtimes *runtimes)
{
	queue_drain(reading, &runtimes->held)
		free_reading(reading);
}
