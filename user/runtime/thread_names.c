#include "runtime/thread_names.h"

#include "base/util.h"

/* A thread may be renamed unseen. Names are read this often, and less often if there are many. */
#define LIFETIME_NS NS_PER_S
#define LIFETIME_PER_THREAD_NS NS_PER_MS

struct named_thread *thread_names_find(struct thread_names *names, const struct record *sample)
{
	struct named_thread *thread = map_get(&names->by_tid, sample->tid);

	if (!thread) {
		thread = names->by_tid.count < NAMED_THREADS_MAX ? malloc(sizeof(*thread)) : NULL;
		if (!thread || map_put(&names->by_tid, sample->tid, thread)) {
			free(thread);
			return NULL;
		}
		*thread = (struct named_thread){.tid = sample->tid, .is_new = true};
	}
	thread->sampled_at = MAX(thread->sampled_at, sample->time);
	return thread;
}

bool thread_names_are_due(const struct thread_names *names, const struct named_thread *thread,
			  const struct record *sample)
{
	uint64_t lifetime = MAX(LIFETIME_NS, names->listed * LIFETIME_PER_THREAD_NS);

	/* A runtime that renames a thread may tell the kernel too. */
	if (memcmp(thread->comm, sample->comm, sizeof(thread->comm)) != 0)
		lifetime = 0;
	return thread->is_new || sample->time > names->read_at + lifetime;
}

void thread_names_identify(struct thread_names *names, uint32_t tid, uint32_t own_tid)
{
	struct named_thread *thread = map_get(&names->by_tid, tid);

	if (!thread)
		return;
	thread->is_new = false;
	if (own_tid && !thread->own_tid && !map_put(&names->by_own_tid, own_tid, thread))
		thread->own_tid = own_tid;
}

void thread_names_set(struct thread_names *names, uint32_t own_tid, const char *name)
{
	struct named_thread *thread = map_get(&names->by_own_tid, own_tid);

	names->listed++;
	if (!thread)
		return;
	free(thread->name);
	thread->name = name && *name ? strndup(name, THREAD_NAME_MAX) : NULL;
}

struct expiry {
	struct thread_names *names;
	uint64_t time;
};

static bool drop_if_idle(void *value, void *context)
{
	const struct expiry *expiry = context;
	struct named_thread *thread = value;

	if (thread->sampled_at >= expiry->time)
		return false;
	if (map_get(&expiry->names->by_own_tid, thread->own_tid) == thread)
		map_remove(&expiry->names->by_own_tid, thread->own_tid);
	free(thread->name);
	free(thread);
	return true;
}

void thread_names_prune(struct thread_names *names, uint64_t time)
{
	map_remove_if(&names->by_tid, drop_if_idle, &(struct expiry){names, time});
}

void thread_names_deinit(struct thread_names *names)
{
	thread_names_prune(names, UINT64_MAX);
	map_deinit(&names->by_tid);
	map_deinit(&names->by_own_tid);
}
