#include "base/thread_pool.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/thread.h"
#include "base/util.h"

struct crew {
	pthread_mutex_t lock;
	pthread_cond_t opened, finished;
	bool quitting;
	unsigned int working;
	uint64_t cpu_ns;
	/* Constant while anyone is working. */
	size_t count, step;
	crew_work_fn *work;
	void *context;
	atomic_size_t next;

	unsigned int thread_count;
	pthread_t threads[];
};

static void take_steps(struct crew *crew)
{
	for (size_t first; (first = atomic_fetch_add(&crew->next, crew->step)) < crew->count;)
		crew->work(crew->context, first, MIN(first + crew->step, crew->count));
}

static void *help(void *argument)
{
	struct crew *crew = argument;
	uint64_t counted = 0;

	thread_set_urgency(URGENT);
	pthread_mutex_lock(&crew->lock);
	while (!crew->quitting) {
		if (crew->next >= crew->count) {
			pthread_cond_wait(&crew->opened, &crew->lock);
			continue;
		}
		crew->working++;
		pthread_mutex_unlock(&crew->lock);
		take_steps(crew);

		uint64_t used = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		pthread_mutex_lock(&crew->lock);
		crew->cpu_ns += used - counted;
		counted = used;
		if (!--crew->working)
			pthread_cond_signal(&crew->finished);
	}
	pthread_mutex_unlock(&crew->lock);
	return NULL;
}

int crew_create(const char *name, unsigned int threads, struct crew **crew)
{
	struct crew *created = calloc(1, sizeof(*created) + threads * sizeof(*created->threads));

	if (!created)
		return -ENOMEM;
	pthread_mutex_init(&created->lock, NULL);
	condition_init(&created->opened);
	condition_init(&created->finished);
	for (; created->thread_count < threads; created->thread_count++) {
		int status =
			thread_start(&created->threads[created->thread_count], name, help, created);

		if (status) {
			crew_destroy(created);
			return status;
		}
	}
	*crew = created;
	return 0;
}

void crew_destroy(struct crew *crew)
{
	if (!crew)
		return;
	pthread_mutex_lock(&crew->lock);
	crew->quitting = true;
	pthread_cond_broadcast(&crew->opened);
	pthread_mutex_unlock(&crew->lock);
	for (unsigned int i = 0; i < crew->thread_count; i++)
		pthread_join(crew->threads[i], NULL);
	pthread_cond_destroy(&crew->opened);
	pthread_cond_destroy(&crew->finished);
	pthread_mutex_destroy(&crew->lock);
	free(crew);
}

void crew_run(struct crew *crew, size_t count, size_t step, crew_work_fn *work, void *context)
{
	pthread_mutex_lock(&crew->lock);
	crew->count = count;
	crew->step = step;
	crew->work = work;
	crew->context = context;
	crew->next = 0;
	pthread_mutex_unlock(&crew->lock);
	if (count > step)
		pthread_cond_broadcast(&crew->opened);
	take_steps(crew);
	pthread_mutex_lock(&crew->lock);
	while (crew->working)
		pthread_cond_wait(&crew->finished, &crew->lock);
	pthread_mutex_unlock(&crew->lock);
}

uint64_t crew_cpu_ns(struct crew *crew)
{
	pthread_mutex_lock(&crew->lock);

	uint64_t used = crew->cpu_ns;

	pthread_mutex_unlock(&crew->lock);
	return used;
}
