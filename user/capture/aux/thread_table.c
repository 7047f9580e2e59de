#include "capture/aux/thread_table.h"

/* Records use cgroup v2's ids. This bit keeps the ids of a v1 hierarchy apart from them. */
#define V1_MARK (1ULL << 55)
#define NO_NAME "[unnamed]"

static uint64_t marked(const struct thread_table *table, uint64_t id)
{
	return table->mount->hierarchy ? id | V1_MARK : id;
}

/* Emits a record for the thread's current cgroup, unless that was done. Returns its id, or 0. */
static uint64_t announce(struct thread_table *table, const struct aux_thread *thread, uint64_t time)
{
	struct record *record = NULL;

	if (table->mount)
		discover_cgroup(table->mount, thread->tid, time, &record);
	if (!record)
		return 0;

	uint64_t id = record->cgroup.id = marked(table, record->cgroup.id);

	if (map_get(&table->announced, id) || map_put(&table->announced, id, table))
		free(record);
	else
		record_list_push(table->out, record);
	return id;
}

static void locate_once(struct thread_table *table, struct aux_thread *thread, uint64_t time)
{
	if (!thread->located)
		thread->cgroup = announce(table, thread, time);
	thread->located = true;
}

int thread_table_init(struct thread_table *table, const thread_list *first, bool locate,
		      struct record_list *out)
{
	*table = (struct thread_table){.out = out};
	if (!cgroup_mounts_init(&table->mounts, NULL))
		table->mount = perf_cgroup_mount(&table->mounts);
	vec_for_each(found, first) {
		struct aux_thread seed = {.pid = found->pid, .tid = found->tid};

		memcpy(seed.comm, found->comm, RECORD_COMM_SIZE);
		if (locate)
			locate_once(table, &seed, now_ns());
		if (!aux_threads_add(&table->threads, &seed))
			return -ENOMEM;
	}
	return 0;
}

void thread_table_deinit(struct thread_table *table)
{
	aux_threads_deinit(&table->threads);
	cgroup_mounts_deinit(&table->mounts);
	map_deinit(&table->announced);
}

/* The thread's newest state, from /proc if its fork went unrecorded. NULL without memory. */
static struct aux_thread *find_or_add_thread(struct thread_table *table, uint32_t pid, uint32_t tid,
					     uint64_t since)
{
	struct aux_thread *thread = aux_threads_at(&table->threads, tid, UINT64_MAX);

	if (!thread || thread->pid != pid) {
		struct aux_thread unseen = {
			.since = since, .pid = pid, .tid = tid, .comm = NO_NAME};

		thread_read_name(pid, tid, unseen.comm);
		thread = aux_threads_add(&table->threads, &unseen);
	}
	if (thread)
		locate_once(table, thread, since);
	return thread;
}

static bool is_visible(uint32_t pid, uint32_t tid)
{
	return (int32_t)pid > 0 && (int32_t)tid > 0;
}

static int change(struct thread_table *table, struct aux_thread thread, uint64_t since)
{
	thread.since = since;
	return aux_threads_add(&table->threads, &thread) ? 0 : -ENOMEM;
}

static int apply_fork(struct thread_table *table, const struct sideband_record *side)
{
	if (!is_visible(side->parent.pid, side->parent.tid))
		return 0;

	const struct aux_thread *parent =
		find_or_add_thread(table, side->parent.pid, side->parent.tid, side->time);

	if (!parent)
		return -ENOMEM;

	struct aux_thread child = *parent;

	child.pid = side->pid;
	child.tid = side->tid;
	child.ended = 0;
	return change(table, child, side->time);
}

static int apply_cgroup(struct thread_table *table, struct aux_thread thread,
			const struct sideband_record *side, uint64_t since)
{
	uint64_t id = marked(table, side->cgroup);

	if (!map_get(&table->announced, id)) {
		announce(table, &thread, side->time);
		/* If the thread has moved or ended, the backend may still know the path. */
		if (map_put(&table->announced, id, table))
			return -ENOMEM;
	}
	if (id == thread.cgroup)
		return 0;
	thread.cgroup = id;
	return change(table, thread, since);
}

int thread_table_apply(struct thread_table *table, const struct sideband_record *side,
		       uint64_t since)
{
	if (!is_visible(side->pid, side->tid) || side->kind == SIDEBAND_LOST)
		return 0;
	if (side->kind == SIDEBAND_FORK)
		return apply_fork(table, side);

	struct aux_thread *thread = find_or_add_thread(table, side->pid, side->tid, since);

	if (!thread)
		return -ENOMEM;
	if (side->kind == SIDEBAND_EXIT)
		thread->ended = side->time;
	if (side->kind == SIDEBAND_CGROUP && table->mount)
		return apply_cgroup(table, *thread, side, since);
	if (side->kind != SIDEBAND_RENAME && side->kind != SIDEBAND_EXEC)
		return 0;

	/* An exec may give a thread the id of its leader, which has ended. */
	struct aux_thread renamed = *thread;

	renamed.ended = 0;
	memcpy(renamed.comm, side->comm, RECORD_COMM_SIZE);
	return change(table, renamed, side->time);
}

/* The pipeline forgets idle cgroups, so each is announced anew. */
void thread_table_forget(struct thread_table *table, uint64_t before)
{
	aux_threads_forget(&table->threads, before);
	map_deinit(&table->announced);
}
