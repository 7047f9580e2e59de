#include "command/agent/collector_thread.h"

#include <sys/eventfd.h>

#include "base/assert.h"
#include "base/queue.h"
#include "profile/profile.h"

#define STATS_AGE_MS 1000
#define EXPORT_THREADS 2

/* Jobs wait for a profile until their lane has room, so waiting takes no memory. */
static const unsigned int profiles_max[LANES] = {
	[LANE_WINDOW] = 3, [LANE_HISTORY] = 2, [LANE_SLICES] = 1};

typedef QUEUE(struct snapshot_job) snapshot_queue;

struct collector_thread {
	collector_failure_fn *on_failure;
	void *context;
	_Atomic bool quit;
	struct pool *pool;
	int wake_fd, results_fd; /* for the thread, and for the loop */

	/* The loop's own. */
	struct event *results;
	pthread_t id;
	bool running, told_of_failure;
	unsigned int under_way;

	struct agent_source *source; /* the thread's own */

	pthread_mutex_t lock; /* over all that follows */
	snapshot_queue queued[LANES], queued_for_old, done;
	struct agent_source *next_source;
	unsigned int profiles[LANES];
	struct collector_thread_state state;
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
	struct snapshot_job *snapshot = (struct snapshot_job *)job;
	struct collector_thread *thread = context;

	pthread_mutex_lock(&thread->lock);
	queue_push(&thread->done, snapshot);
	thread->profiles[snapshot->lane]--;
	if (thread->queued[snapshot->lane].first)
		eventfd_write(thread->wake_fd, 1);
	pthread_mutex_unlock(&thread->lock);
	eventfd_write(thread->results_fd, 1);
}

/* Runs the collector's callbacks, and publishes what the loop may ask for. */
static struct collector_thread_state step_collector(struct collector_thread *thread,
						    bool checks_targets_now)
{
	struct collector_thread_state state = {.stats.size = sizeof(state.stats), .time = now_ns()};

	bd_collector_step(thread->source->collector, &state.failure);
	bd_collector_stats(thread->source->collector, &state.stats);
	state.targets = target_watch_poll(&thread->source->target_watch, thread->source->collector,
					  checks_targets_now);
	pthread_mutex_lock(&thread->lock);
	if (thread->state.failure.code)
		state.failure = thread->state.failure;
	thread->state = state;
	pthread_mutex_unlock(&thread->lock);
	if (state.failure.code)
		eventfd_write(thread->results_fd, 1);
	return state;
}

static void take_profile(struct collector_thread *thread, struct snapshot_job *snapshot)
{
	struct slicer *slicer = &thread->source->slicer;
	bool is_slice = snapshot->lane == LANE_SLICES;

	if (is_slice)
		snapshot->from = slicer->from;
	snapshot->status = bd_collector_snapshot_from(thread->source->collector, snapshot->from,
						      &snapshot->profile, &snapshot->error);
	if (!snapshot->status && *thread->source->host_name) {
		int name = strings_intern(&snapshot->profile->strings, thread->source->host_name);

		snapshot->profile->info.host = MAX(name, 0);
	}
	if (is_slice) {
		if (!snapshot->status && slicer_cut(slicer, snapshot->profile, &snapshot->gap))
			snapshot->status = fail_no_memory(&snapshot->error);
		return;
	}

	bool is_empty = !snapshot->status && !snapshot->profile->samples.count;
	const struct target_watch_state targets = step_collector(thread, is_empty).targets;

	snapshot->has_no_target = targets.ended && !targets.present;
}

/* Returns whether there was anything to do. */
static bool serve_next(struct collector_thread *thread)
{
	struct agent_source *next = NULL;

	pthread_mutex_lock(&thread->lock);

	struct snapshot_job *snapshot = queue_pop(&thread->queued_for_old);

	if (!snapshot)
		next = TAKE(thread->next_source);
	/* Slices come first, so that no load of requests can starve the history. */
	for (size_t lane = LANES; !snapshot && !next && lane-- > 0;) {
		if (thread->profiles[lane] < profiles_max[lane])
			snapshot = queue_pop(&thread->queued[lane]);
	}
	if (snapshot)
		thread->profiles[snapshot->lane]++;
	pthread_mutex_unlock(&thread->lock);

	if (next) {
		/* For a moment both have sampled. */
		next->slicer.from = thread->source->slicer.from;
		source_destroy(thread->source);
		thread->source = next;
	} else if (snapshot) {
		if (!snapshot->abandoned)
			take_profile(thread, snapshot);
		pool_submit(thread->pool, &snapshot->job);
	}
	return next || snapshot;
}

static void sleep_until_needed(struct collector_thread *thread)
{
	struct pollfd watched[] = {
		{.fd = thread->wake_fd, .events = POLLIN},
		{.fd = bd_collector_fd(thread->source->collector), .events = POLLIN},
	};
	eventfd_t wakes;

	if (poll(watched, ARRAY_SIZE(watched), STATS_AGE_MS) > 0)
		eventfd_read(thread->wake_fd, &wakes);
}

static void *run(void *argument)
{
	struct collector_thread *thread = argument;

	while (!thread->quit) {
		if (serve_next(thread))
			continue;
		step_collector(thread, false);
		pool_start_workers(thread->pool);
		sleep_until_needed(thread);
	}
	return NULL;
}

static void on_results(int fd, short what __attribute__((unused)), void *argument)
{
	struct collector_thread *thread = argument;
	snapshot_queue done = {0};
	eventfd_t count;

	eventfd_read(fd, &count);
	pthread_mutex_lock(&thread->lock);

	const struct bd_error failure = thread->state.failure;

	queue_move(&done, &thread->done);
	pthread_mutex_unlock(&thread->lock);

	queue_drain(snapshot, &done) {
		ASSERT(thread->under_way);
		thread->under_way--;
		snapshot->type->finish(snapshot);
		snapshot_job_destroy(snapshot);
	}
	if (failure.code && !thread->told_of_failure) {
		thread->told_of_failure = true;
		thread->on_failure(thread->context, &failure);
	}
}

int collector_thread_create(struct event_base *base, collector_failure_fn *on_failure,
			    void *context, struct collector_thread **thread, struct bd_error *error)
{
	struct collector_thread *made = calloc(1, sizeof(*made));

	if (!made)
		return fail_no_memory(error);
	made->on_failure = on_failure;
	made->context = context;
	pthread_mutex_init(&made->lock, NULL);
	made->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	made->results_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	made->pool = pool_create("bd-export", EXPORT_THREADS, PRIORITY_NORMAL, job_done, made);
	if (made->wake_fd >= 0 && made->results_fd >= 0 && made->pool)
		made->results =
			event_new(base, made->results_fd, EV_READ | EV_PERSIST, on_results, made);
	if (!made->results || event_add(made->results, NULL)) {
		collector_thread_destroy(made);
		return fail(error, -ENOMEM, "out of memory or descriptors");
	}
	*thread = made;
	return 0;
}

void collector_thread_destroy(struct collector_thread *thread)
{
	if (!thread)
		return;
	if (thread->running) {
		thread->quit = true;
		eventfd_write(thread->wake_fd, 1);
		pthread_join(thread->id, NULL);
	}
	pool_destroy(thread->pool);
	for (size_t lane = 0; lane < LANES; lane++)
		queue_move(&thread->done, &thread->queued[lane]);
	queue_move(&thread->done, &thread->queued_for_old);
	queue_drain(snapshot, &thread->done)
		snapshot_job_destroy(snapshot);
	source_destroy(thread->source);
	source_destroy(thread->next_source);
	if (thread->results)
		event_free(thread->results);
	close_fd(&thread->wake_fd);
	close_fd(&thread->results_fd);
	pthread_mutex_destroy(&thread->lock);
	free(thread);
}

int collector_thread_start(struct collector_thread *thread, struct agent_source *source,
			   struct bd_error *error)
{
	thread->source = source;
	step_collector(thread, false);

	int err = thread_start(&thread->id, "bd-agent", run, thread);

	thread->running = !err;
	return err ? fail(error, err, "cannot start a thread: %s", errno_text(err)) : 0;
}

void collector_thread_switch(struct collector_thread *thread, struct agent_source *source)
{
	pthread_mutex_lock(&thread->lock);

	struct agent_source *unused = thread->next_source;

	thread->next_source = source;
	queue_move(&thread->queued_for_old, &thread->queued[LANE_WINDOW]);
	queue_move(&thread->queued_for_old, &thread->queued[LANE_SLICES]);
	pthread_mutex_unlock(&thread->lock);
	eventfd_write(thread->wake_fd, 1);
	source_destroy(unused);
}

void collector_thread_submit(struct collector_thread *thread, struct snapshot_job *snapshot)
{
	snapshot->job.type = &pool_job_type;
	thread->under_way++;
	AUTO_LOCK(&thread->lock);
	queue_push(&thread->queued[snapshot->lane], snapshot);
	eventfd_write(thread->wake_fd, 1);
}

bool collector_thread_is_idle(const struct collector_thread *thread)
{
	return !thread->under_way;
}

struct collector_thread_state collector_thread_state(struct collector_thread *thread)
{
	AUTO_LOCK(&thread->lock);
	return thread->state;
}
