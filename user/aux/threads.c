#include "aux/threads.h"

#include "base/util.h"

static void free_states(struct aux_thread *thread)
{
	for (struct aux_thread *older; thread; thread = older) {
		older = thread->older;
		free(thread);
	}
}

void aux_threads_deinit(struct aux_threads *threads)
{
	map_for_each(entry, &threads->by_tid)
		free_states(entry->value);
	map_deinit(&threads->by_tid);
}

struct aux_thread *aux_threads_add(struct aux_threads *threads, const struct aux_thread *thread)
{
	AUTO_FREE struct aux_thread *copy = malloc(sizeof(*copy));

	if (!copy)
		return NULL;
	*copy = *thread;
	copy->older = map_get(&threads->by_tid, thread->tid);
	copy->since = MAX(copy->since, copy->older ? copy->older->since : 0);
	return map_put(&threads->by_tid, thread->tid, copy) ? NULL : TAKE(copy);
}

struct aux_thread *aux_threads_at(const struct aux_threads *threads, uint32_t tid, uint64_t time)
{
	struct aux_thread *thread = map_get(&threads->by_tid, tid);

	while (thread && thread->since > time)
		thread = thread->older;
	return thread;
}

static bool forget_thread(void *value, void *context)
{
	uint64_t before = *(const uint64_t *)context;
	struct aux_thread *thread = value;

	if (thread->ended && thread->ended < before) {
		free_states(thread);
		return true;
	}
	while (thread->older && thread->since > before)
		thread = thread->older;
	free_states(TAKE(thread->older));
	return false;
}

void aux_threads_forget(struct aux_threads *threads, uint64_t before)
{
	map_remove_if(&threads->by_tid, forget_thread, &before);
}
