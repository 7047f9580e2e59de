#include "capture/aux/thread_table.h"

/* The records go by v2's ids. This keeps those of a v1 hierarchy apart from them. */
#define V1_MARK (1ULL << 55)
#define NO_NAME "[unnamed]"

static uint64_t marked(const struct roster *roster, uint64_t id)
{
	return roster->mount->hierarchy ? id | V1_MARK : id;
}

/* Makes the path of the cgroup that a thread is in now known. Returns its id, or 0. */
static uint64_t announce(struct roster *roster, const struct aux_thread *thread, uint64_t time)
{
	struct record *record = NULL;

	if (roster->mount)
		discover_cgroup(roster->mount, thread->tid, time, &record);
	if (!record)
		return 0;

	uint64_t id = record->cgroup.id = marked(roster, record->cgroup.id);

	if (map_get(&roster->announced, id) || map_put(&roster->announced, id, roster))
		free(record);
	else
		record_list_push(roster->out, record);
	return id;
}

static void locate_once(struct roster *roster, struct aux_thread *thread, uint64_t time)
{
	if (!thread->located)
		thread->cgroup = announce(roster, thread, time);
	thread->located = true;
}

int roster_init(struct roster *roster, const struct found_threads *first, bool locate,
		struct record_list *out)
{
	*roster = (struct roster){.out = out};
	if (!cgroup_mounts_init(&roster->mounts, NULL))
		roster->mount = perf_cgroup_mount(&roster->mounts);
	vec_for_each(found, &first->all) {
		struct aux_thread seed = {.pid = found->pid, .tid = found->tid};

		memcpy(seed.comm, found->comm, RECORD_COMM_SIZE);
		if (locate)
			locate_once(roster, &seed, now_ns());
		if (!aux_threads_add(&roster->threads, &seed))
			return -ENOMEM;
	}
	return 0;
}

void roster_deinit(struct roster *roster)
{
	aux_threads_deinit(&roster->threads);
	cgroup_mounts_deinit(&roster->mounts);
	map_deinit(&roster->announced);
}

/* Its newest state. A stranger is one whose birth went unrecorded. NULL without memory. */
static struct aux_thread *know(struct roster *roster, uint32_t pid, uint32_t tid, uint64_t since)
{
	struct aux_thread *thread = aux_threads_at(&roster->threads, tid, UINT64_MAX);

	if (!thread || thread->pid != pid) {
		struct aux_thread stranger = {
			.since = since, .pid = pid, .tid = tid, .comm = NO_NAME};

		thread_read_name(pid, tid, stranger.comm);
		thread = aux_threads_add(&roster->threads, &stranger);
	}
	if (thread)
		locate_once(roster, thread, since);
	return thread;
}

static bool is_visible(uint32_t pid, uint32_t tid)
{
	return (int32_t)pid > 0 && (int32_t)tid > 0;
}

static int change(struct roster *roster, struct aux_thread thread, uint64_t since)
{
	thread.since = since;
	return aux_threads_add(&roster->threads, &thread) ? 0 : -ENOMEM;
}

static int apply_fork(struct roster *roster, const struct note *note)
{
	if (!is_visible(note->parent.pid, note->parent.tid))
		return 0;

	const struct aux_thread *parent =
		know(roster, note->parent.pid, note->parent.tid, note->time);

	if (!parent)
		return -ENOMEM;

	struct aux_thread child = *parent;

	child.pid = note->pid;
	child.tid = note->tid;
	child.ended = 0;
	return change(roster, child, note->time);
}

static int apply_cgroup(struct roster *roster, struct aux_thread thread, const struct note *note,
			uint64_t since)
{
	uint64_t id = marked(roster, note->cgroup);

	if (!map_get(&roster->announced, id)) {
		announce(roster, &thread, note->time);
		/* If it has moved on or ended, the backend may know the path all the same. */
		if (map_put(&roster->announced, id, roster))
			return -ENOMEM;
	}
	if (id == thread.cgroup)
		return 0;
	thread.cgroup = id;
	return change(roster, thread, since);
}

int roster_apply(struct roster *roster, const struct note *note, uint64_t since)
{
	if (!is_visible(note->pid, note->tid) || note->kind == NOTE_LOST)
		return 0;
	if (note->kind == NOTE_FORK)
		return apply_fork(roster, note);

	struct aux_thread *thread = know(roster, note->pid, note->tid, since);

	if (!thread)
		return -ENOMEM;
	if (note->kind == NOTE_EXIT)
		thread->ended = note->time;
	if (note->kind == NOTE_CGROUP && roster->mount)
		return apply_cgroup(roster, *thread, note, since);
	if (note->kind != NOTE_RENAME && note->kind != NOTE_EXEC)
		return 0;

	/* An exec may give a thread the id of its leader, which has ended. */
	struct aux_thread renamed = *thread;

	renamed.ended = 0;
	memcpy(renamed.comm, note->comm, RECORD_COMM_SIZE);
	return change(roster, renamed, note->time);
}

/* The pipeline forgets idle cgroups, so each is announced anew. */
void roster_forget(struct roster *roster, uint64_t before)
{
	aux_threads_forget(&roster->threads, before);
	map_deinit(&roster->announced);
}
