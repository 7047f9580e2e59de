#include "capture/perf/threads.h"

#include <signal.h>
#include <stdio.h>

#include "capture/perf/raw_records.h"

/* A thread is still sampled after its exit record, while it tears its memory down. */
#define EXIT_GRACE_NS (2 * NS_PER_S)
/* For a thread that has ended before anything told its name. */
#define NO_NAME "[unnamed]"

/* One program of one process: an exec makes a new one. */
struct perf_process {
	uint32_t pid;
	uint64_t space, initial_sp;
	size_t users, living; /* threads */
	char name[RECORD_COMM_SIZE];
	bool unannounced; /* its RECORD_EXEC waits for the first mapping, which is the program */
	bool entering;	  /* the user registers are still those of the program before */
	bool replaced;
};

struct perf_thread {
	struct perf_process *process;
	uint32_t tid, origin;
	uint64_t known_since, ended;
	char comm[RECORD_COMM_SIZE];
	bool excludes_children; /* its children are no targets */
	bool is_excluded;	/* it is such a child, and only its fork is reported */
};

static void end_thread(struct perf_thread *thread, uint64_t time)
{
	thread->process->living -= !thread->ended;
	thread->ended = time;
}

static void free_thread(struct threads *threads, struct perf_thread *thread)
{
	struct perf_process *process = thread->process;

	end_thread(thread, 1);
	free(thread);
	if (--process->users)
		return;
	if (map_get(&threads->by_pid, process->pid) == process)
		map_remove(&threads->by_pid, process->pid);
	free(process);
}

void threads_init(struct threads *threads, bool whole_cpus, uint32_t tracepoints)
{
	*threads = (struct threads){.whole_cpus = whole_cpus, .tracepoints = tracepoints};
}

void threads_deinit(struct threads *threads)
{
	map_for_each(entry, &threads->by_tid)
		free_thread(threads, entry->value);
	map_deinit(&threads->by_tid);
	map_deinit(&threads->by_pid);
}

static void set_name(struct perf_thread *thread, const char comm[RECORD_COMM_SIZE])
{
	memcpy(thread->comm, comm, RECORD_COMM_SIZE);
	if (thread->tid == thread->process->pid || !*thread->process->name)
		memcpy(thread->process->name, comm, RECORD_COMM_SIZE);
}

/* It takes the place of any other with its tid. With no `process`, it begins a new one. */
static struct perf_thread *add_thread(struct threads *threads, struct perf_process *process,
				      const struct found_thread *found, uint32_t origin,
				      uint64_t time)
{
	struct perf_thread *before = map_get(&threads->by_tid, found->tid);
	struct perf_process *replaced = process ? NULL : map_get(&threads->by_pid, found->pid);
	AUTO_FREE struct perf_thread *thread = malloc(sizeof(*thread));
	AUTO_FREE struct perf_process *created = process ? NULL : malloc(sizeof(*created));

	if (!thread || (!process && (!created || map_put(&threads->by_pid, found->pid, created))))
		return NULL;
	if (replaced)
		replaced->replaced = true;
	if (map_put(&threads->by_tid, found->tid, thread)) {
		if (created)
			map_remove(&threads->by_pid, found->pid);
		return NULL;
	}
	if (!process) {
		process = TAKE(created);
		*process = (struct perf_process){.pid = found->pid, .space = ++threads->last_space};
	}
	process->users++;
	process->living++;
	*thread = (struct perf_thread){process, found->tid, origin, .known_since = time};
	set_name(thread, found->comm);
	if (before)
		free_thread(threads, before);
	return TAKE(thread);
}

static struct perf_process *living_process(const struct threads *threads, uint32_t pid)
{
	struct perf_process *process = map_get(&threads->by_pid, pid);

	return process && process->living ? process : NULL;
}

int threads_seed(struct threads *threads, const struct found_thread *found, uint32_t origin)
{
	struct perf_thread *thread =
		add_thread(threads, living_process(threads, found->pid), found, origin, 0);

	if (!thread)
		return -ENOMEM;
	thread->excludes_children = found->target && !found->target->with_children;
	return 0;
}

static void describe(struct record *record, const struct perf_thread *thread)
{
	record->space = thread->process->space;
	memcpy(record->comm, thread->comm, RECORD_COMM_SIZE);
}

/* Appends a record of the thread's process, with `extra` bytes after it. */
static struct record *announce(enum record_kind kind, const struct perf_thread *thread,
			       const struct record *cause, size_t extra, struct record_list *out)
{
	struct record *record = record_create(kind, cause->time, extra);

	if (!record)
		return NULL;
	record->version = cause->time;
	record->cpu = cause->cpu;
	record->pid = thread->process->pid;
	record->tid = thread->tid;
	describe(record, thread);
	record_list_push(out, record);
	return record;
}

/* Adds an unknown thread: it moved into a target cgroup, or its fork record was lost. */
static struct perf_thread *adopt(struct threads *threads, const struct record *cause,
				 uint32_t origin, struct record_list *out)
{
	struct found_thread found = {.pid = cause->pid, .tid = cause->tid, .comm = NO_NAME};
	struct perf_process *process = living_process(threads, cause->pid);

	thread_read_name(found.pid, found.tid, found.comm);

	struct perf_thread *thread = add_thread(threads, process, &found, origin, cause->time);

	return !thread || process || announce(RECORD_ADOPT, thread, cause, 0, out) ? thread : NULL;
}

static struct perf_thread *find_thread(const struct threads *threads, uint32_t pid, uint32_t tid)
{
	struct perf_thread *thread = map_get(&threads->by_tid, tid);

	return thread && thread->process->pid == pid ? thread : NULL;
}

static bool has_ended(const struct perf_thread *thread, uint64_t time)
{
	return thread->ended && thread->ended <= time;
}

static bool is_duplicate(struct threads *threads, struct perf_thread *thread, uint32_t origin,
			 uint64_t time)
{
	if (!thread || has_ended(thread, time))
		return false;
	thread->origin = thread->origin ?: origin;
	if (!origin || origin == thread->origin)
		return false;
	threads->has_duplicates = true;
	return true;
}

static int apply_fork(struct threads *threads, struct record *record, uint32_t origin,
		      struct record_list *out)
{
	const struct record cause = {.time = record->time,
				     .cpu = record->cpu,
				     .pid = record->fork.parent_pid,
				     .tid = record->fork.parent_tid};
	struct perf_thread *parent = find_thread(threads, cause.pid, cause.tid);
	struct found_thread found = {.pid = record->pid, .tid = record->tid};

	/* A child of a process outside our pid namespace is adopted when it shows itself. */
	if (!cause.pid || is_duplicate(threads, parent, origin, record->time))
		return 0;
	if (!parent || has_ended(parent, record->time))
		parent = adopt(threads, &cause, origin, out);
	if (!parent)
		return -ENOMEM;
	memcpy(found.comm, parent->comm, RECORD_COMM_SIZE);

	const struct perf_process before = *parent->process;
	bool is_thread = record->pid == before.pid, excludes_children = parent->excludes_children;
	struct perf_thread *child = add_thread(threads, is_thread ? parent->process : NULL, &found,
					       origin, parent->known_since);

	if (!child)
		return -ENOMEM;
	child->excludes_children = excludes_children;
	child->is_excluded = excludes_children && !is_thread;
	child->process->initial_sp = before.initial_sp;
	record->fork.parent_space = before.space;
	describe(record, child);
	return !is_thread;
}

static int apply_exec(struct threads *threads, struct perf_thread *before,
		      const struct record *record, uint32_t origin, struct record_list *out)
{
	struct found_thread found = {.pid = record->pid, .tid = record->tid};
	bool excludes_children = before && before->excludes_children;

	if (before && !announce(RECORD_SPACE_END, before, record, 0, out))
		return -ENOMEM;
	memcpy(found.comm, record->comm, RECORD_COMM_SIZE);

	struct perf_thread *thread = add_thread(threads, NULL, &found, origin, record->time);

	if (!thread)
		return -ENOMEM;
	thread->excludes_children = excludes_children;
	thread->process->unannounced = thread->process->entering = true;
	return 0;
}

static int apply_exit(struct perf_thread *thread, const struct record *record,
		      struct record_list *out)
{
	end_thread(thread, record->time);
	if (thread->process->living || thread->process->replaced)
		return 0;

	struct record *exit = announce(RECORD_EXIT, thread, record, 0, out);

	if (!exit)
		return -ENOMEM;
	exit->exit.status = -1;
	return announce(RECORD_SPACE_END, thread, record, 0, out) ? 0 : -ENOMEM;
}

static int apply_mapping(struct perf_thread *thread, struct record *record, struct record_list *out)
{
	struct perf_process *process = thread->process;

	if (process->unannounced) {
		size_t size = strlen(record->mapping.path) + 1;
		struct record *exec = announce(RECORD_EXEC, thread, record, size, out);

		if (!exec)
			return -ENOMEM;
		exec->exec.path = memcpy(record_extra(exec), record->mapping.path, size);
		process->unannounced = false;
	}
	/* This is the last mapping that an exec makes. */
	process->entering &= record->mapping.backing != BACKING_VDSO;
	describe(record, thread);
	return 1;
}

static void complete_sample(struct perf_thread *thread, struct record *record)
{
	struct sample_record *sample = &record->sample;
	struct perf_process *process = thread->process;

	if (sample->has_user && !sample->kernel_depth)
		process->entering = false;
	sample->has_user &= !process->entering && !has_ended(thread, record->time);
	if (sample->has_user && sample->stack.count && !process->initial_sp &&
	    thread->tid == process->pid)
		process->initial_sp = find_initial_sp(sample->stack.segments);
	sample->stack.initial_sp = process->initial_sp;
	memcpy(sample->process_name, process->name, RECORD_COMM_SIZE);
	describe(record, thread);
}

/* The idle task has the pid 0, and a task that has been reaped has -1. */
static int complete_without_thread(struct record *record)
{
	if (record->pid == 0)
		snprintf(record->comm, RECORD_COMM_SIZE, "swapper/%u", record->cpu);
	else
		snprintf(record->comm, RECORD_COMM_SIZE, NO_NAME);
	memcpy(record->sample.process_name, record->comm, RECORD_COMM_SIZE);
	record->pid = record->tid = 0;
	record->space = 0;
	record->sample.has_user = false;
	return 1;
}

/* A rename or an exec may be among what was lost. */
static void refresh(const struct threads *threads, struct perf_thread *thread, uint64_t time)
{
	char comm[RECORD_COMM_SIZE];

	if (thread->known_since >= threads->lost_until)
		return;
	memcpy(comm, thread->comm, RECORD_COMM_SIZE);
	thread_read_name(thread->process->pid, thread->tid, comm);
	set_name(thread, comm);
	thread->process->initial_sp = 0;
	thread->process->entering = false;
	thread->known_since = MAX(time, threads->lost_until);
}

static int apply_use(struct threads *threads, struct perf_thread *thread, struct record *record,
		     uint32_t origin, struct record_list *out)
{
	bool is_sample = record->kind == RECORD_SAMPLE;
	bool shows_life = !is_sample || (record->sample.has_user && !record->sample.kernel_depth);

	if (!thread || (shows_life && has_ended(thread, record->time))) {
		if (!origin && !threads->whole_cpus)
			return 0;
		thread = adopt(threads, record, origin, out);
	}
	if (!thread)
		return -ENOMEM;
	refresh(threads, thread, record->time);
	if (!is_sample)
		return apply_mapping(thread, record, out);
	complete_sample(thread, record);
	return 1;
}

static bool is_of_a_thread(enum record_kind kind)
{
	return kind == RECORD_SAMPLE || kind == RECORD_MAPPING || kind == RECORD_FORK ||
	       kind == RECORD_EXEC || kind == RECORD_EXIT || kind == RAW_RENAME;
}

/* Some kernels hand a hit also to the events of the thread that it concerns, such as one woken. */
static bool is_hit_of_non_target(const struct threads *threads, const struct record *record,
				 uint32_t origin)
{
	if (record->kind != RECORD_SAMPLE || !origin ||
	    !(threads->tracepoints & 1U << record->sample.event))
		return false;

	const struct perf_thread *thread = find_thread(threads, record->pid, record->tid);

	return !thread || thread->is_excluded;
}

int threads_apply(struct threads *threads, struct record *record, uint32_t origin,
		  struct record_list *out)
{
	if (record->kind == RECORD_METADATA_LOST)
		threads->lost_until = MAX(threads->lost_until, record->loss.end);
	if (!is_of_a_thread(record->kind))
		return 1;
	if (is_hit_of_non_target(threads, record, origin))
		return 0;
	if ((int32_t)record->pid <= 0 || (int32_t)record->tid <= 0)
		return record->kind == RECORD_SAMPLE && (origin || threads->whole_cpus)
			       ? complete_without_thread(record)
			       : 0;
	if (record->kind == RECORD_FORK)
		return apply_fork(threads, record, origin, out);

	struct perf_thread *thread = find_thread(threads, record->pid, record->tid);

	/* Any thread of the process may have made this one. */
	if (record->kind == RAW_RENAME) {
		if (thread)
			set_name(thread, record->comm);
		return 0;
	}
	if (is_duplicate(threads, thread, origin, record->time))
		return 0;
	if (record->kind == RECORD_EXEC)
		return apply_exec(threads, thread, record, origin, out);
	if (record->kind == RECORD_EXIT)
		return thread && !has_ended(thread, record->time) ? apply_exit(thread, record, out)
								  : 0;
	return apply_use(threads, thread, record, origin, out);
}

int threads_list(const struct threads *threads, uint64_t time, struct record_list *out)
{
	CLEANUP(map_deinit) struct map listed = {0};

	map_for_each(entry, &threads->by_tid) {
		const struct perf_thread *thread = entry->value;
		struct perf_process *process = thread->process;

		if (thread->ended || process->replaced || process->unannounced ||
		    map_get(&listed, process->pid))
			continue;
		if (map_put(&listed, process->pid, process) ||
		    !announce(RECORD_ALIVE, thread, &(struct record){.time = time}, 0, out))
			return -ENOMEM;
	}
	return 0;
}

struct forgetting {
	struct threads *threads;
	uint64_t time;
};

static bool free_if_ended(void *value, void *context)
{
	const struct forgetting *forgetting = context;
	struct perf_thread *thread = value;

	if (!thread->ended || thread->ended + EXIT_GRACE_NS > forgetting->time)
		return false;
	free_thread(forgetting->threads, thread);
	return true;
}

void threads_forget(struct threads *threads, uint64_t time)
{
	map_remove_if(&threads->by_tid, free_if_ended, &(struct forgetting){threads, time});
}

void threads_check(struct threads *threads)
{
	map_for_each(entry, &threads->by_tid) {
		struct perf_thread *thread = entry->value;

		/* The signal 0 is not sent. */
		if (!thread->ended && tgkill((pid_t)thread->process->pid, (pid_t)thread->tid, 0) &&
		    errno == ESRCH)
			end_thread(thread, now_ns());
	}
}
