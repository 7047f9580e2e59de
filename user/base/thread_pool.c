#include "base/thread_pool.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/thread.h"
#include "base/util.h"

struct thread_pool {
	pthread_mutex_t lock;
	pthread_cond_t opened, finished;
	bool quitting;
	unsigned int working;
	uint64_t cpu_ns;
	/* Constant while anyone is working. */
	size_t count, step;
	thread_pool_work_fn *work;
	void *context;
	atomic_size_t next;

	unsigned int thread_count;
	pthread_t threads[];
};

static void take_steps(struct thread_pool *pool)
{
	for (size_t first; (first = atomic_fetch_add(&pool->next, pool->step)) < pool->count;)
		pool->work(pool->context, first, MIN(first + pool->step, pool->count));
}

static void *help(void *argument)
{
	struct thread_pool *pool = argument;
	uint64_t counted = 0;

	thread_set_priority(PRIORITY_HIGH);
	pthread_mutex_lock(&pool->lock);
	while (!pool->quitting) {
		if (pool->next >= pool->count) {
			pthread_cond_wait(&pool->opened, &pool->lock);
			continue;
		}
		pool->working++;
		pthread_mutex_unlock(&pool->lock);
		take_steps(pool);

		uint64_t used = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		pthread_mutex_lock(&pool->lock);
		pool->cpu_ns += used - counted;
		counted = used;
		if (!--pool->working)
			pthread_cond_signal(&pool->finished);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

int thread_pool_create(const char *name, unsigned int threads, struct thread_pool **pool)
{
	struct thread_pool *created =
		calloc(1, sizeof(*created) + threads * sizeof(*created->threads));

	if (!created)
		return -ENOMEM;
	pthread_mutex_init(&created->lock, NULL);
	condition_init(&created->opened);
	condition_init(&created->finished);
	for (; created->thread_count < threads; created->thread_count++) {
		int status =
			thread_start(&created->threads[created->thread_count], name, help, created);

		if (status) {
			thread_pool_destroy(created);
			return status;
		}
	}
	*pool = created;
	return 0;
}

void thread_pool_destroy(struct thread_pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->quitting = true;
	pthread_cond_broadcast(&pool->opened);
	pthread_mutex_unlock(&pool->lock);
	for (unsigned int i = 0; i < pool->thread_count; i++)
		pthread_join(pool->threads[i], NULL);
	pthread_cond_destroy(&pool->opened);
	pthread_cond_destroy(&pool->finished);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

void thread_pool_run(struct thread_pool *pool, size_t count, size_t step, thread_pool_work_fn *work,
		     void *context)
{
	pthread_mutex_lock(&pool->lock);
	pool->count = count;
	pool->step = step;
	pool->work = work;
	pool->context = context;
	pool->next = 0;
	pthread_mutex_unlock(&pool->lock);
	if (count > step)
		pthread_cond_broadcast(&pool->opened);
	take_steps(pool);
	pthread_mutex_lock(&pool->lock);
	while (pool->working)
		pthread_cond_wait(&pool->finished, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
}

uint64_t thread_pool_cpu_ns(struct thread_pool *pool)
{
	AUTO_LOCK(&pool->lock);
	return pool->cpu_ns;
}
