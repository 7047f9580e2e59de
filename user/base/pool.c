#include "base/pool.h"

#include "base/assert.h"
#include "base/queue.h"
#include "base/util.h"

#define THREADS_MAX 64
/* A job that has run for this long no longer holds the others up. */
#define STUCK_NS (250 * NS_PER_MS)
#define SHUTDOWN_NS NS_PER_S

struct worker {
	struct pool *pool;
	pthread_t thread;
	uint64_t busy_since; /* 0 while it is idle */
	bool exited;
};

struct pool {
	pthread_mutex_t lock;
	pthread_cond_t work;
	pthread_cond_t finished; /* a thread has exited, or the awaited job has run */
	const char *name;
	unsigned int width;
	enum thread_priority priority;
	job_done_fn *done;
	void *context;
	QUEUE(struct job) jobs;
	const struct job *awaited; /* by pool_wait(); NULL once it has run or has been given up */
	size_t queued;
	struct worker workers[THREADS_MAX];
	unsigned int started, running;
	bool closing, abandoned;
	uint64_t cpu_ns;
};

struct pool *pool_create(const char *name, unsigned int width, enum thread_priority priority,
			 job_done_fn *done, void *context)
{
	struct pool *pool = malloc(sizeof(*pool));

	if (!pool)
		return NULL;
	*pool = (struct pool){.name = name,
			      .width = width,
			      .priority = priority,
			      .done = done,
			      .context = context};
	pthread_mutex_init(&pool->lock, NULL);
	condition_init(&pool->work);
	condition_init(&pool->finished);
	return pool;
}

static void free_pool(struct pool *pool)
{
	queue_drain(job, &pool->jobs)
		job->type->destroy(job);
	pthread_cond_destroy(&pool->work);
	pthread_cond_destroy(&pool->finished);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

/* Is called with the lock held, and lets it go while the job runs. */
static void run_next(struct worker *worker, uint64_t *cpu_counted)
{
	struct pool *pool = worker->pool;
	struct job *job = queue_pop(&pool->jobs);

	pool->queued--;
	worker->busy_since = now_ns();
	pthread_mutex_unlock(&pool->lock);
	job->type->run(job);

	uint64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	pthread_mutex_lock(&pool->lock);
	job->cpu_ns = cpu - *cpu_counted;
	pool->cpu_ns += job->cpu_ns;
	*cpu_counted = cpu;
	if (pool->closing || (!pool->done && job != pool->awaited)) {
		pthread_mutex_unlock(&pool->lock);
		job->type->destroy(job);
		pthread_mutex_lock(&pool->lock);
	} else if (pool->done) {
		pool->done(job, pool->context);
	} else {
		pool->awaited = NULL;
		pthread_cond_signal(&pool->finished);
	}
	worker->busy_since = 0;
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct pool *pool = worker->pool;
	uint64_t cpu_counted = 0;

	thread_set_priority(pool->priority);
	pthread_mutex_lock(&pool->lock);
	while (!pool->closing) {
		if (pool->jobs.first)
			run_next(worker, &cpu_counted);
		else
			pthread_cond_wait(&pool->work, &pool->lock);
	}
	worker->exited = true;

	bool last_of_abandoned = --pool->running == 0 && pool->abandoned;

	pthread_cond_signal(&pool->finished);
	pthread_mutex_unlock(&pool->lock);
	if (last_of_abandoned)
		free_pool(pool);
	return NULL;
}

static void start_worker_if_needed(struct pool *pool)
{
	uint64_t now = now_ns();
	unsigned int idle = 0, stuck = 0;

	for (unsigned int i = 0; i < pool->started; i++) {
		uint64_t since = pool->workers[i].busy_since;

		idle += !since;
		stuck += since && now - since > STUCK_NS;
	}
	if (pool->queued <= idle || pool->started - stuck >= pool->width ||
	    pool->started == THREADS_MAX)
		return;

	struct worker *worker = &pool->workers[pool->started];

	worker->pool = pool;
	if (!thread_start(&worker->thread, pool->name, work, worker)) {
		pool->started++;
		pool->running++;
	}
}

void pool_submit(struct pool *pool, struct job *job)
{
	pthread_mutex_lock(&pool->lock);
	ASSERT(pool->done || !pool->awaited);
	queue_push(&pool->jobs, job);
	pool->queued++;
	pool->awaited = job;
	start_worker_if_needed(pool);
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_signal(&pool->work);
}

void pool_start_workers(struct pool *pool)
{
	AUTO_LOCK(&pool->lock);
	start_worker_if_needed(pool);
}

uint64_t pool_cpu_ns(struct pool *pool)
{
	AUTO_LOCK(&pool->lock);
	return pool->cpu_ns;
}

size_t pool_backlog(struct pool *pool)
{
	AUTO_LOCK(&pool->lock);

	size_t count = pool->queued;

	for (unsigned int i = 0; i < pool->started; i++)
		count += pool->workers[i].busy_since != 0;
	return count;
}

bool pool_wait(struct pool *pool, uint64_t deadline)
{
	AUTO_LOCK(&pool->lock);
	while (pool->awaited && !condition_wait_until(&pool->finished, &pool->lock, deadline))
		continue;
	return !pool->awaited;
}

bool pool_give_up(struct pool *pool)
{
	AUTO_LOCK(&pool->lock);
	return !TAKE(pool->awaited);
}

void pool_destroy(struct pool *pool)
{
	if (!pool)
		return;

	uint64_t deadline = now_ns() + SHUTDOWN_NS;

	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	pthread_cond_broadcast(&pool->work);
	while (pool->running && condition_wait_until(&pool->finished, &pool->lock, deadline) == 0)
		continue;
	for (unsigned int i = 0; i < pool->started; i++) {
		if (pool->workers[i].exited)
			pthread_join(pool->workers[i].thread, NULL);
		else
			pthread_detach(pool->workers[i].thread);
	}

	bool abandoned = pool->abandoned = pool->running > 0;

	pthread_mutex_unlock(&pool->lock);
	if (!abandoned)
		free_pool(pool);
}
