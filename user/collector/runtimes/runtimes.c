#include "collector/runtimes/process.h"
#include "runtime/frame_pointer.h"
#include "runtime/interpreter.h"

/* With more than a few processes, the pause between two polls is this long for each process. */
#define POLL_PAUSE_NS (20 * NS_PER_US)
#define FEW_PROCESSES 256
/* How long a request for a profile waits for names, and how long a live event does. */
#define CATCH_UP_NS (2 * JOB_TIMEOUT_NS)
#define LIVE_TIMEOUT_NS NS_PER_S
/* After this time, an address space that is not known has ended, and is not merely too new. */
#define SETTLING_NS (10 * NS_PER_S)
#define IDLE_THREAD_NS (10 * NS_PER_S)
/* While any process is read, the pipeline has a round at least this often anyway. */
#define ROUND_NS (100 * NS_PER_MS)
/* How far the merge may lag while a runtime is in a hurry. */
#define HURRIED_LAG_NS (16 * NS_PER_MS)
/* Another may follow a process that is read. After this long, its mappings wake the reader. */
#define WATCHFUL_NS (60 * NS_PER_S)

static void free_process(struct runtimes *runtimes, struct process_runtimes *process)
{
	queue_drain(instance, process) {
		if (instance->process.runtime->deinit)
			instance->process.runtime->deinit(&instance->process);
		thread_names_deinit(&instance->thread_names);
		free(instance);
	}
	if (map_get(&runtimes->by_pid, process->common.pid) == process)
		map_remove(&runtimes->by_pid, process->common.pid);
	readings_close_memory(runtimes, process);
	free(process);
}

static void deinit(void *self)
{
	struct runtimes *runtimes = self;

	readings_deinit(runtimes);
	map_for_each(entry, &runtimes->processes)
		free_process(runtimes, entry->value);
	map_deinit(&runtimes->processes);
	map_deinit(&runtimes->by_pid);
	functions_deinit(&runtimes->functions);
	for (size_t i = 0; i < RUNTIMES_MAX; i++)
		free(runtimes->shared[i]);
}

/* Tells the fallback about the other runtimes. Any of their hooks may have changed that. */
static void update_fallback(struct process_runtimes *process)
{
	const struct runtime *writer = NULL;
	bool is_superseded = false;

	queue_for_each(instance, process) {
		const struct runtime *runtime = instance->process.runtime;

		if (runtime->is_fallback) {
			instance->process.stands_in_for = writer;
			instance->process.is_superseded = is_superseded;
		} else if (!runtime->find_labels &&
			   (!writer || (runtime->perf_map && !writer->perf_map))) {
			writer = runtime;
		}
		is_superseded |= instance->process.is_read_directly;
	}
}

static void set_interpreter(struct instance *instance, const struct interpreter *interpreter,
			    bool is_walked)
{
	if (!interpreter)
		return;
	instance->interpreter = *interpreter;
	instance->process.interpreter = &instance->interpreter;
	instance->process.is_walked = is_walked;
}

/* Gives the process the table's runtime at `index`, if it lacks it. `interpreter` may be NULL. */
static int add_instance(struct runtimes *runtimes, struct process_runtimes *process, size_t index,
			const struct interpreter *interpreter, bool is_walked)
{
	const struct runtime *runtime = runtimes->table[index];
	struct instance **place = &process->first;
	void **shared = &runtimes->shared[index];

	queue_for_each(known, process) {
		if (known->process.runtime == runtime) {
			set_interpreter(known, interpreter, is_walked);
			return 0;
		}
		if (!known->process.runtime->is_fallback || runtime->is_fallback)
			place = &known->next;
	}
	if (runtime->shared_size && !*shared && !(*shared = calloc(1, runtime->shared_size)))
		return -ENOMEM;

	struct instance *instance = calloc(1, sizeof(*instance) + runtime->state_size);

	if (!instance)
		return -ENOMEM;
	*instance = (struct instance){.next = *place, process->common};
	instance->process.runtime = runtime;
	instance->process.state = instance + 1;
	instance->process.shared = *shared;
	instance->process.thread_names = &instance->thread_names;
	set_interpreter(instance, interpreter, is_walked);
	*place = instance;
	if (runtime->init)
		runtime->init(&instance->process);
	return 0;
}

static int add_fallback(struct runtimes *runtimes, struct process_runtimes *process)
{
	for (size_t index = 0; !process->generates_code && runtimes->table[index]; index++) {
		if (runtimes->table[index]->is_fallback &&
		    add_instance(runtimes, process, index, NULL, false))
			return -ENOMEM;
	}
	process->generates_code = true;
	return 0;
}

static bool owns_file(const struct runtime *runtime, const char *path)
{
	return runtime->owns_file && runtime->owns_file(path);
}

/* Each short process maps the same few files again. */
static bool is_owned(struct runtimes *runtimes, const char *path)
{
	uint64_t hash = hash_bytes(path, strlen(path));
	uint64_t *unowned = &runtimes->unowned[hash % UNOWNED_PATHS];

	for (size_t index = 0; *unowned != hash && runtimes->table[index]; index++) {
		if (owns_file(runtimes->table[index], path))
			return true;
	}
	*unowned = hash;
	return false;
}

static int add_owners(struct runtimes *runtimes, struct process_runtimes *process, const char *path)
{
	for (size_t index = 0; runtimes->table[index]; index++) {
		const struct runtime *runtime = runtimes->table[index];

		if (owns_file(runtime, path) &&
		    (add_instance(runtimes, process, index, NULL, false) ||
		     (runtime->perf_map && add_fallback(runtimes, process))))
			return -ENOMEM;
	}
	return 0;
}

/* Looks once through the mappings, for those that a fork has passed on. Later ones are reported. */
static int search_mappings(struct runtimes *runtimes, struct process_runtimes *process,
			   const struct space *space)
{
	if (process->is_searched || !space || !space->mappings)
		return 0;
	process->is_searched = true;
	mappings_for_each(mapping, space->mappings) {
		if (mapping->binary && add_owners(runtimes, process, mapping->binary->path))
			return -ENOMEM;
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
	process = malloc(sizeof(*process));
	if (!process || map_put(&runtimes->processes, space, process)) {
		free(process);
		return NULL;
	}
	*process = (struct process_runtimes){
		.common = {&runtimes->host, record->pid, record->tid, space,
			   .seen_at = record->time},
		.added_at = runtimes->context->now,
		.memory = -1,
	};
	return process;
}

void runtimes_attach(struct runtimes *runtimes, const struct record *seen,
		     const struct runtime *runtime, const struct interpreter *interpreter,
		     bool is_walked)
{
	struct process_runtimes *process = process_of(runtimes, seen->space, seen);
	int status = process ? 0 : -ENOMEM;

	for (size_t index = 0; !status && runtimes->table[index]; index++) {
		if (runtimes->table[index] == runtime)
			status = add_instance(runtimes, process, index, interpreter, is_walked);
	}
	context_check(runtimes->context, status);
	/* Such a runtime has only what it reads while the process lives, which may not be long. */
	if (runtime->interpreter->walk == NO_WALK)
		context_hurry(runtimes->context, seen->time + 1);
}

/* A process is added at its first mapping, since it may have exited before a sample is walked. */
void runtimes_note_mapping(struct runtimes *runtimes, const struct record *mapping, uint64_t space)
{
	bool is_generated = mapping->mapping.backing == BACKING_NONE;

	/* /proc lists the kernel's vsyscall page in every process. */
	if (!space || mapping->mapping.backing == BACKING_VDSO ||
	    mapping->mapping.start > INT64_MAX ||
	    (!is_generated && !is_owned(runtimes, mapping->mapping.path)))
		return;

	struct process_runtimes *process = process_of(runtimes, space, mapping);

	if (!process || (is_generated ? add_fallback(runtimes, process)
				      : add_owners(runtimes, process, mapping->mapping.path)))
		context_check(runtimes->context, -ENOMEM);
}

/* An address space can outlast its process's exec, while the child of a vfork shares it. */
static void note_exec(struct runtimes *runtimes, const struct record *exec)
{
	struct process_runtimes *process = map_get(&runtimes->by_pid, exec->pid);

	if (!process || process->common.space == exec->space ||
	    exec->time < process->common.seen_at)
		return;
	map_remove(&runtimes->by_pid, exec->pid);
	process->common.exec_at = exec->time;
	queue_for_each(instance, process)
		instance->process.exec_at = exec->time;
}

/* The merge has come to the process's address space. */
static int enter(struct runtimes *runtimes, struct process_runtimes *process,
		 const struct space *space)
{
	if (!space)
		return 0;
	if (!process->has_had_space && map_put(&runtimes->by_pid, process->common.pid, process))
		return -ENOMEM;
	process->has_had_space = true;
	return search_mappings(runtimes, process, space);
}

static void apply(void *self, const struct record *record)
{
	struct runtimes *runtimes = self;
	uint64_t space = record->kind == RECORD_MAPPING ? spaces_owner(runtimes->spaces, record)
							: record->space;

	if (record->kind == RECORD_MAPPING)
		runtimes_note_mapping(runtimes, record, space);
	else if (record->kind == RECORD_EXEC)
		note_exec(runtimes, record);

	struct process_runtimes *process = map_get(&runtimes->processes, space);

	if (process)
		context_check(runtimes->context,
			      enter(runtimes, process, spaces_find(runtimes->spaces, space)));
}

static bool is_overdue(const struct runtimes *runtimes, const struct instance *instance)
{
	return instance->waiting_since &&
	       runtimes->context->now - instance->waiting_since > JOB_TIMEOUT_NS;
}

static bool may_wait(const struct runtimes *runtimes, const struct instance *instance,
		     const struct waiter *waiter)
{
	return waiter && !instance->is_lost && !is_overdue(runtimes, instance);
}

static int await_reading(struct runtimes *runtimes, struct instance *instance,
			 struct waiter *waiter)
{
	instance->waiting_since = instance->waiting_since ?: runtimes->context->now;
	return wait_in(&instance->waiters, waiter);
}

static bool is_interleaved(const struct runtime *runtime)
{
	return runtime->interpreter && runtime->interpreter->walk != NO_WALK &&
	       !runtime->interpreter->is_aside;
}

/* It is said only of a process that is sampled, so an idle one causes no notice. */
static void explain_missing_frames(struct instance *instance)
{
	struct runtime_process *process = &instance->process;

	if (process->runtime->is_unread)
		runtime_give_up(process, "its frames cannot be read");
	else if (process->interpreter && !process->is_walked && is_interleaved(process->runtime))
		runtime_give_up(process,
				"its frames are left out, since only the BPF backend reads them");
}

static int find_thread_name(struct runtimes *runtimes, struct instance *instance,
			    const struct record *sample, struct waiter *waiter, const char **name)
{
	struct named_thread *thread = thread_names_find(&instance->thread_names, sample);

	if (!thread)
		return 0;
	if (thread_names_are_due(&instance->thread_names, thread, sample) &&
	    may_wait(runtimes, instance, waiter)) {
		instance->process.tid = sample->tid;
		instance->process.wants_thread_names = true;
		return await_reading(runtimes, instance, waiter);
	}
	memcpy(thread->comm, sample->comm, sizeof(thread->comm));
	*name = thread->name;
	return 0;
}

int runtimes_note_sample(struct runtimes *runtimes, const struct record *sample,
			 struct waiter *waiter, const char **thread_name)
{
	struct process_runtimes *process = map_get(&runtimes->processes, sample->space);

	*thread_name = NULL;
	if (!process)
		return 0;
	process->is_sampled = true;
	*thread_name = functions_thread_name(&runtimes->functions, &sample->sample);
	queue_for_each(instance, process) {
		if (!instance->process.has_given_up)
			explain_missing_frames(instance);
		if (!*thread_name && instance->process.runtime->names_threads &&
		    sample->pid == instance->process.pid &&
		    find_thread_name(runtimes, instance, sample, waiter, thread_name))
			return MUST_WAIT;
	}
	return 0;
}

int runtimes_find_labels(struct runtimes *runtimes, const struct record *sample,
			 struct waiter *waiter, struct label_set *set)
{
	struct process_runtimes *process = map_get(&runtimes->processes, sample->space);

	set->count = 0;
	if (!process)
		return 0;
	queue_for_each(instance, process) {
		const struct runtime *runtime = instance->process.runtime;

		if (!runtime->find_labels)
			continue;
		instance->process.tid = sample->tid;
		if (runtime->find_labels(&instance->process, sample,
					 may_wait(runtimes, instance, waiter),
					 set) == STEP_NEEDS_READING)
			return await_reading(runtimes, instance, waiter);
	}
	return 0;
}

/*
 * Whether a frame lies in the interpreter's loop. Where that is not known, any of its code counts
 * if `beside_another`, since the sampler has then not looked for its frames at all. The loop's
 * caller counts too, since a stripped file does not tell which parts were split off the loop.
 */
static bool is_at_work(const struct bd_profile *profile, const struct interpreter *interpreter,
		       const struct space_view *view, const uint32_t *frames, size_t count,
		       bool beside_another)
{
	bool any_code = beside_another && !interpreter->loop_size;
	uint64_t start = interpreter->origin + (any_code ? interpreter->code : interpreter->loop);
	uint64_t size = any_code ? interpreter->code_size : interpreter->loop_size;

	for (size_t i = 0; i < count; i++) {
		const struct profile_frame *frame = &profile->frames.items[frames[i]];
		uint64_t in_entry = frame->address - interpreter->origin - interpreter->entry;
		bool lost;

		if (frame->kind != FRAME_NATIVE ||
		    (frame->address - start >= size && in_entry >= interpreter->entry_size))
			continue;

		const struct mapping *mapping = space_view_find(view, interpreter->base, &lost);

		if (mapping && mapping->binary &&
		    strcmp(mapping->binary->path, profile_module_path(profile, frame->module)) == 0)
			return true;
	}
	return false;
}

bool runtimes_miss_frames(const struct runtimes *runtimes, const struct record *sample,
			  const struct space_view *view, const uint32_t *frames, size_t count)
{
	const struct process_runtimes *process = map_get(&runtimes->processes, sample->space);
	const struct interpreted_stack *stack = sample->sample.interpreted;

	if (!process)
		return false;
	queue_for_each(instance, process) {
		bool was_walked = stack && stack->runtime == instance->interpreter.runtime;
		bool lost_thread = was_walked && instance->interpreter.entry_size &&
				   !stack->depth && (stack->flags & INTERPRETED_NO_THREAD);

		if (instance->process.is_walked && is_interleaved(instance->process.runtime) &&
		    (!was_walked || lost_thread) &&
		    is_at_work(runtimes->context->profile, &instance->interpreter, view, frames,
			       count, stack))
			return true;
	}
	return false;
}

/* Asks the runtimes in turn to name or to unwind a frame. STEP_NOT_MINE if none does. */
static int ask(struct runtimes *runtimes, struct process_runtimes *process,
	       struct runtime_step *step, bool unwinds, struct waiter *waiter)
{
	queue_for_each(instance, process) {
		const struct runtime *runtime = instance->process.runtime;
		int (*hook)(struct runtime_process *, struct runtime_step *) =
			unwinds ? runtime->unwind_frame : runtime->name_frame;

		if (!hook)
			continue;
		if (runtime->is_fallback)
			update_fallback(process);
		instance->process.tid = step->sample->tid;
		step->may_wait = may_wait(runtimes, instance, waiter);

		int result = hook(&instance->process, step);

		if (result == STEP_NEEDS_READING) {
			ASSERT(step->may_wait && runtime->begin_reading);
			return await_reading(runtimes, instance, waiter);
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

	if (!process || add_fallback(runtimes, process) ||
	    (!process->is_searched &&
	     enter(runtimes, process, spaces_find(runtimes->spaces, space))))
		return -ENOMEM;
	process->is_sampled = true;
	/* If no runtime names the frame, it is the unknown one. */
	step->frame = 0;

	int status = ask(runtimes, process, step, false, waiter);

	if (status < 0 || !unwinds)
		return MIN(status, 0);
	status = ask(runtimes, process, step, true, waiter);
	return status == STEP_NOT_MINE ? step_by_frame_pointer(step, FRAME_POINTERS_UNKNOWN)
				       : status;
}

int runtimes_name_stack(struct runtimes *runtimes, struct runtime_stack *stack,
			struct waiter *waiter)
{
	const struct record *sample = stack->sample;
	struct process_runtimes *process = map_get(&runtimes->processes, sample->space);

	if (!process)
		return STEP_NOT_MINE;
	queue_for_each(instance, process) {
		const struct runtime *runtime = instance->process.runtime;

		if (!runtime->name_stack || !instance->process.interpreter ||
		    instance->interpreter.runtime != sample->sample.interpreted->runtime)
			continue;
		instance->process.tid = sample->tid;
		stack->may_wait = may_wait(runtimes, instance, waiter);

		int result = runtime->name_stack(&instance->process, stack);

		return result == STEP_NEEDS_READING ? await_reading(runtimes, instance, waiter)
						    : result;
	}
	return STEP_NOT_MINE;
}

static void advise(struct process_runtimes *process)
{
	queue_for_each(instance, process) {
		if (instance->process.runtime->advise && instance->process.sampled_at)
			instance->process.runtime->advise(&instance->process);
	}
}

static void note_wishes(struct runtimes *runtimes, const struct runtime_process *process)
{
	struct context *context = runtimes->context;

	if (process->poll_at > context->now)
		runtimes->poll_at = MIN(runtimes->poll_at, process->poll_at);
	if (process->hurry_until <= context->now || context->watermark == UINT64_MAX)
		return;
	runtimes->poll_at = context->now;
	if (context->now >= context->watermark + HURRIED_LAG_NS)
		context_hurry(context, context->watermark + 1);
}

/* Many a process that could have labels or a perf map never shows any. */
static void note_readable(struct runtimes *runtimes, const struct process_runtimes *process,
			  const struct instance *instance)
{
	const struct runtime *runtime = instance->process.runtime;
	uint64_t time = runtime->find_labels || runtime->is_fallback
				? MAX(process->added_at, instance->process.sampled_at)
				: runtimes->context->now;

	if (runtime->begin_reading)
		runtimes->readable_at = MAX(runtimes->readable_at, time);
}

/* Returns whether the process has been freed. */
static bool poll_process(void *value, void *arg)
{
	struct process_runtimes *process = value;
	struct runtimes *runtimes = arg;
	const struct space *space = spaces_find(runtimes->spaces, process->common.space);
	bool is_busy = false;

	context_check(runtimes->context, enter(runtimes, process, space));
	if (!process->has_had_space && !process->is_sampled &&
	    runtimes->context->now - process->added_at < SETTLING_NS)
		return false;
	update_fallback(process);
	queue_for_each(instance, process) {
		if (is_overdue(runtimes, instance))
			wake_all(runtimes->context, &instance->waiters);
		if (instance->process.runtime->begin_reading && !instance->process.is_reading &&
		    !instance->is_lost)
			readings_start(runtimes, process, instance, space);
		note_readable(runtimes, process, instance);
		is_busy |= instance->process.is_reading || instance->waiters.first;
		if (space && !space->ended)
			note_wishes(runtimes, &instance->process);
	}
	if (is_busy || (space && !space->ended))
		return false;
	readings_close_memory(runtimes, process);
	advise(process);
	if (!space)
		free_process(runtimes, process);
	return !space;
}

static void poll_all(struct runtimes *runtimes)
{
	runtimes->polled_at = runtimes->context->now;
	runtimes->poll_at = UINT64_MAX;
	map_remove_if(&runtimes->processes, poll_process, runtimes);
}

static bool is_busy(const void *self)
{
	const struct runtimes *runtimes = self;

	return runtimes->poll_at < runtimes->context->now + ROUND_NS;
}

static bool wants_fresh_samples(const void *self)
{
	const struct runtimes *runtimes = self;

	return runtimes->readable_at &&
	       runtimes->context->now < runtimes->readable_at + WATCHFUL_NS;
}

static void poll_runtimes(void *self)
{
	struct runtimes *runtimes = self;
	size_t count = runtimes->processes.count;

	readings_release(runtimes);
	if (count <= FEW_PROCESSES ||
	    runtimes->context->now - runtimes->polled_at >= count * POLL_PAUSE_NS)
		poll_all(runtimes);
}

/* Whether a runtime that has handled a sample since `since` has not yet read up to `time`. */
static bool has_pending_names(const struct process_runtimes *process, uint64_t since, uint64_t time)
{
	queue_for_each(instance, process) {
		const struct runtime *runtime = instance->process.runtime;

		if (runtime->named_until && !instance->is_lost &&
		    instance->process.sampled_at >= since &&
		    runtime->named_until(&instance->process) < time)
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

bool runtimes_need_records(const struct runtimes *runtimes)
{
	map_for_each(entry, &runtimes->processes) {
		const struct process_runtimes *process = entry->value;
		const struct space *space = spaces_find(runtimes->spaces, entry->key);

		if (process->memory < 0 && (space ? !space->ended : !process->has_had_space))
			return true;
	}
	return false;
}

static void peek(void *self, const struct record *record)
{
	struct runtimes *runtimes = self;

	if (record->kind == RECORD_FUNCTION)
		context_check(runtimes->context,
			      functions_add(&runtimes->functions, record, runtimes->context->now));
}

static void prune(void *self, uint64_t time)
{
	struct runtimes *runtimes = self;

	functions_prune(&runtimes->functions, time);
	map_for_each(entry, &runtimes->processes) {
		queue_for_each(instance, (struct process_runtimes *)entry->value)
			thread_names_prune(&instance->thread_names,
					   time - MIN(time, IDLE_THREAD_NS));
	}
}

static void remap(void *self, struct selection *selection)
{
	struct runtimes *runtimes = self;

	functions_forget_frames(&runtimes->functions);
	map_for_each(entry, &runtimes->processes) {
		struct process_runtimes *process = entry->value;

		queue_for_each(instance, process) {
			if (instance->process.runtime->remap)
				instance->process.runtime->remap(&instance->process, selection);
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
			 .may_attach = context->options->jvm_attach,
			 .keep_interpreter = context->options->keep_interpreter,
			 .functions = &runtimes->functions, .notices = &runtimes->notices},
		.poll_at = UINT64_MAX,
	};
	return (struct part){runtimes,		 .peek = peek,
			     .apply = apply,	 .poll = poll_runtimes,
			     .is_busy = is_busy, .wants_fresh_samples = wants_fresh_samples,
			     .prune = prune,	 .remap = remap,
			     .deinit = deinit};
}
