#include "command/agent/collector_thread.h"

#include <sys/eventfd.h>

#include "profile/profile.h"

#define STATS_AGE_MS 1000
#define EXPORT_THREADS 2
/* Orders wait for a profile until the pool is nearly free, so waiting takes no memory. */
#define PROFILES_MAX 3

STAILQ_HEAD(snapshot_job_queue, snapshot_job);

struct collector_thread {
	struct collector_thread_calls calls;
	struct pool *pool;
	int wake_fd, news_fd; /* for the thread, and for the loop */

	/* The loop's own. */
	struct event *news;
	pthread_t thread;
	bool running, told_of_failure;
	unsigned int under_way;

	struct source *source; /* the thread's own */

	pthread_mutex_t lock; /* over all that follows */
	struct snapshot_job_queue queued, queued_for_old, done;
	struct source *next_source;
	unsigned int profiles;
	struct collector_thread_state state;
	bool quit;
};

void snapshot_job_destroy(struct snapshot_job *snapshot)
{
	if (snapshot->type->deinit)
		snapshot->type->deinit(snapshot);
	bd_profile_destroy(snapshot->profile);
	free(snapshot);
}

int snapshot_job_filter(struct snapshot_job *snapshot, const struct bd_filter *filter)
{
	struct bd_profile *filtered;
	int err = bd_profile_filter(snapshot->profile, filter, &filtered, &snapshot->error);

	if (err)
		return err;
	bd_profile_destroy(snapshot->profile);
	snapshot->profile = filtered;
	return 0;
}

int snapshot_job_expect_target(struct snapshot_job *snapshot, const struct bd_filter *filter)
{
	if (!snapshot->has_no_target)
		return 0;
	vec_for_each(sample, &snapshot->profile->samples) {
		if (sample->time >= filter->from && (!filter->to || sample->time < filter->to))
			return 0;
	}
	return fail(
		&snapshot->error, -ESRCH,
		"there are no samples in this span, and none of the agent's targets is running: "
		"its log tells when they ended");
}

static void run_job(struct job *job)
{
	struct snapshot_job *snapshot = (struct snapshot_job *)job;
	const struct bd_filter span = {.size = sizeof(span), .to = snapshot->to};

	if (snapshot->abandoned)
		snapshot->status = -ECANCELED;
	if (!snapshot->status && snapshot->to)
		snapshot->status = snapshot_job_filter(snapshot, &span);
	snapshot->status = snapshot->status ?: snapshot->type->work(snapshot);
	bd_profile_destroy(TAKE(snapshot->profile));
}

static void destroy_job(struct job *job)
{
	snapshot_job_destroy((struct snapshot_job *)job);
}

static const struct job_type pool_job_type = {.run = run_job, .destroy = destroy_job};

static void job_done(struct job *job, void *context)
{
	struct collector_thread *collector_thread = context;

	pthread_mutex_lock(&collector_thread->lock);
	STAILQ_INSERT_TAIL(&collector_thread->done, (struct snapshot_job *)job, link);
	collector_thread->profiles--;
	if (!STAILQ_EMPTY(&collector_thread->queued))
		eventfd_write(collector_thread->wake_fd, 1);
	pthread_mutex_unlock(&collector_thread->lock);
	eventfd_write(collector_thread->news_fd, 1);
}

static struct snapshot_job *pop(struct snapshot_job_queue *queue)
{
	struct snapshot_job *snapshot = STAILQ_FIRST(queue);

	if (snapshot)
		STAILQ_REMOVE_HEAD(queue, link);
	return snapshot;
}

/* Runs the collector's callbacks, and publishes what the loop may ask for. */
static struct collector_thread_state look(struct collector_thread *collector_thread,
					  bool doubts_targets)
{
	struct collector_thread_state state = {.stats.size = sizeof(state.stats), .time = now_ns()};

	bd_collector_step(collector_thread->source->collector, &state.failure);
	bd_collector_stats(collector_thread->source->collector, &state.stats);
	state.targets = target_watch_poll(&collector_thread->source->target_watch,
					  collector_thread->source->collector, doubts_targets);
	pthread_mutex_lock(&collector_thread->lock);
	if (collector_thread->state.failure.code)
		state.failure = collector_thread->state.failure;
	collector_thread->state = state;
	pthread_mutex_unlock(&collector_thread->lock);
	if (state.failure.code)
		eventfd_write(collector_thread->news_fd, 1);
	return state;
}

static void take_profile(struct collector_thread *collector_thread, struct snapshot_job *snapshot)
{
	snapshot->status =
		bd_collector_snapshot_from(collector_thread->source->collector, snapshot->from,
					   &snapshot->profile, &snapshot->error);
	if (!snapshot->status && *collector_thread->source->host_name) {
		int name = strings_intern(&snapshot->profile->strings,
					  collector_thread->source->host_name);

		snapshot->profile->info.host = MAX(name, 0);
	}

	bool is_empty = !snapshot->status && !snapshot->profile->samples.count;
	const struct target_watch_state targets = look(collector_thread, is_empty).targets;

	snapshot->has_no_target = targets.ended && !targets.present;
}

/* Returns whether there was anything to do. */
static bool take_turn(struct collector_thread *collector_thread)
{
	struct source *next = NULL;

	pthread_mutex_lock(&collector_thread->lock);

	struct snapshot_job *snapshot = pop(&collector_thread->queued_for_old);

	if (!snapshot)
		next = TAKE(collector_thread->next_source);
	if (!snapshot && !next && collector_thread->profiles < PROFILES_MAX)
		snapshot = pop(&collector_thread->queued);
	collector_thread->profiles += snapshot != NULL;
	pthread_mutex_unlock(&collector_thread->lock);

	if (next) {
		source_destroy(collector_thread->source);
		collector_thread->source = next;
	} else if (snapshot) {
		if (!snapshot->abandoned)
			take_profile(collector_thread, snapshot);
		pool_submit(collector_thread->pool, &snapshot->job);
	}
	return next || snapshot;
}

static bool should_quit(struct collector_thread *collector_thread)
{
	pthread_mutex_lock(&collector_thread->lock);

	bool quit = collector_thread->quit;

	pthread_mutex_unlock(&collector_thread->lock);
	return quit;
}

static void sleep_until_needed(struct collector_thread *collector_thread)
{
	struct pollfd watched[] = {
		{.fd = collector_thread->wake_fd, .events = POLLIN},
		{.fd = bd_collector_fd(collector_thread->source->collector), .events = POLLIN},
	};
	eventfd_t wakes;

	if (poll(watched, ARRAY_SIZE(watched), STATS_AGE_MS) > 0)
		eventfd_read(collector_thread->wake_fd, &wakes);
}

static void *run(void *argument)
{
	struct collector_thread *collector_thread = argument;

	while (!should_quit(collector_thread)) {
		if (take_turn(collector_thread))
			continue;
		look(collector_thread, false);
		pool_tend(collector_thread->pool);
		sleep_until_needed(collector_thread);
	}
	return NULL;
}

static void on_news(int fd, short what __attribute__((unused)), void *argument)
{
	struct collector_thread *collector_thread = argument;
	const struct collector_thread_calls *calls = &collector_thread->calls;
	struct snapshot_job_queue done = STAILQ_HEAD_INITIALIZER(done);
	eventfd_t count;

	eventfd_read(fd, &count);
	pthread_mutex_lock(&collector_thread->lock);

	const struct bd_error failure = collector_thread->state.failure;

	STAILQ_CONCAT(&done, &collector_thread->done);
	pthread_mutex_unlock(&collector_thread->lock);

	for (struct snapshot_job *snapshot; (snapshot = pop(&done));) {
		collector_thread->under_way--;
		snapshot->type->finish(snapshot, calls->context);
		snapshot_job_destroy(snapshot);
	}
	if (failure.code && !collector_thread->told_of_failure) {
		collector_thread->told_of_failure = true;
		calls->on_failure(calls->context, &failure);
	}
}

int collector_thread_create(struct event_base *base, const struct collector_thread_calls *calls,
			    struct collector_thread **collector_thread, struct bd_error *error)
{
	struct collector_thread *made = calloc(1, sizeof(*made));

	if (!made)
		return fail_no_memory(error);
	made->calls = *calls;
	pthread_mutex_init(&made->lock, NULL);
	STAILQ_INIT(&made->queued);
	STAILQ_INIT(&made->queued_for_old);
	STAILQ_INIT(&made->done);
	made->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	made->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	made->pool = pool_create("bd-export", EXPORT_THREADS, LEISURELY, job_done, made);
	if (made->wake_fd >= 0 && made->news_fd >= 0 && made->pool)
		made->news = event_new(base, made->news_fd, EV_READ | EV_PERSIST, on_news, made);
	if (!made->news || event_add(made->news, NULL)) {
		collector_thread_destroy(made);
		return fail(error, -ENOMEM, "out of memory or descriptors");
	}
	*collector_thread = made;
	return 0;
}

void collector_thread_destroy(struct collector_thread *collector_thread)
{
	if (!collector_thread)
		return;
	if (collector_thread->running) {
		pthread_mutex_lock(&collector_thread->lock);
		collector_thread->quit = true;
		pthread_mutex_unlock(&collector_thread->lock);
		eventfd_write(collector_thread->wake_fd, 1);
		pthread_join(collector_thread->thread, NULL);
	}
	pool_destroy(collector_thread->pool);
	STAILQ_CONCAT(&collector_thread->done, &collector_thread->queued);
	STAILQ_CONCAT(&collector_thread->done, &collector_thread->queued_for_old);
	for (struct snapshot_job *snapshot; (snapshot = pop(&collector_thread->done));)
		snapshot_job_destroy(snapshot);
	source_destroy(collector_thread->source);
	source_destroy(collector_thread->next_source);
	if (collector_thread->news)
		event_free(collector_thread->news);
	close_fd(&collector_thread->wake_fd);
	close_fd(&collector_thread->news_fd);
	pthread_mutex_destroy(&collector_thread->lock);
	free(collector_thread);
}

int collector_thread_start(struct collector_thread *collector_thread, struct source *source,
			   struct bd_error *error)
{
	collector_thread->source = source;
	look(collector_thread, false);

	int err = thread_start(&collector_thread->thread, "bd-keeper", run, collector_thread);

	collector_thread->running = !err;
	return err ? fail(error, err, "cannot start a thread: %s", errno_text(err)) : 0;
}

void collector_thread_switch(struct collector_thread *collector_thread, struct source *source)
{
	pthread_mutex_lock(&collector_thread->lock);

	struct source *unused = collector_thread->next_source;

	collector_thread->next_source = source;
	STAILQ_CONCAT(&collector_thread->queued_for_old, &collector_thread->queued);
	pthread_mutex_unlock(&collector_thread->lock);
	eventfd_write(collector_thread->wake_fd, 1);
	source_destroy(unused);
}

void collector_thread_submit(struct collector_thread *collector_thread,
			     struct snapshot_job *snapshot)
{
	snapshot->job.type = &pool_job_type;
	collector_thread->under_way++;
	pthread_mutex_lock(&collector_thread->lock);
	STAILQ_INSERT_TAIL(&collector_thread->queued, snapshot, link);
	pthread_mutex_unlock(&collector_thread->lock);
	eventfd_write(collector_thread->wake_fd, 1);
}

bool collector_thread_is_idle(const struct collector_thread *collector_thread)
{
	return !collector_thread->under_way;
}

struct collector_thread_state collector_thread_state(struct collector_thread *collector_thread)
{
	pthread_mutex_lock(&collector_thread->lock);

	struct collector_thread_state state = collector_thread->state;

	pthread_mutex_unlock(&collector_thread->lock);
	return state;
}
