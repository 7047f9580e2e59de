#include "command/agent/collector_thread.h"

#include <sys/eventfd.h>

#include "profile/profile.h"

#define STATS_AGE_MS 1000
#define EXPORT_THREADS 2
/* Orders wait for a profile until the pool is nearly free, so waiting takes no memory. */
#define PROFILES_MAX 3

STAILQ_HEAD(order_queue, order);

struct keeper {
	struct keeper_calls calls;
	struct pool *pool;
	int wake_fd, news_fd; /* for the thread, and for the loop */

	/* The loop's own. */
	struct event *news;
	pthread_t thread;
	bool running, told_of_failure;
	unsigned int under_way;

	struct source *source; /* the thread's own */

	pthread_mutex_t lock; /* over all that follows */
	struct order_queue queued, queued_for_old, done;
	struct source *next_source;
	unsigned int profiles;
	struct keeper_state state;
	bool quit;
};

void order_destroy(struct order *order)
{
	if (order->type->deinit)
		order->type->deinit(order);
	bd_profile_destroy(order->profile);
	free(order);
}

int order_filter(struct order *order, const struct bd_filter *filter)
{
	struct bd_profile *filtered;
	int err = bd_profile_filter(order->profile, filter, &filtered, &order->error);

	if (err)
		return err;
	bd_profile_destroy(order->profile);
	order->profile = filtered;
	return 0;
}

int order_expect_target(struct order *order, const struct bd_filter *filter)
{
	if (!order->has_no_target)
		return 0;
	vec_for_each(sample, &order->profile->samples) {
		if (sample->time >= filter->from && (!filter->to || sample->time < filter->to))
			return 0;
	}
	return fail(
		&order->error, -ESRCH,
		"there are no samples in this span, and none of the agent's targets is running: "
		"its log tells when they ended");
}

static void run_job(struct job *job)
{
	struct order *order = (struct order *)job;
	const struct bd_filter span = {.size = sizeof(span), .to = order->to};

	if (order->abandoned)
		order->status = -ECANCELED;
	if (!order->status && order->to)
		order->status = order_filter(order, &span);
	order->status = order->status ?: order->type->work(order);
	bd_profile_destroy(TAKE(order->profile));
}

static void destroy_job(struct job *job)
{
	order_destroy((struct order *)job);
}

static const struct job_type order_job = {.run = run_job, .destroy = destroy_job};

static void job_done(struct job *job, void *context)
{
	struct keeper *keeper = context;

	pthread_mutex_lock(&keeper->lock);
	STAILQ_INSERT_TAIL(&keeper->done, (struct order *)job, link);
	keeper->profiles--;
	if (!STAILQ_EMPTY(&keeper->queued))
		eventfd_write(keeper->wake_fd, 1);
	pthread_mutex_unlock(&keeper->lock);
	eventfd_write(keeper->news_fd, 1);
}

static struct order *pop(struct order_queue *queue)
{
	struct order *order = STAILQ_FIRST(queue);

	if (order)
		STAILQ_REMOVE_HEAD(queue, link);
	return order;
}

/* Runs the collector's callbacks, and publishes what the loop may ask for. */
static struct keeper_state look(struct keeper *keeper, bool doubts_targets)
{
	struct keeper_state state = {.stats.size = sizeof(state.stats), .time = now_ns()};

	bd_collector_step(keeper->source->collector, &state.failure);
	bd_collector_stats(keeper->source->collector, &state.stats);
	state.targets =
		presence_look(&keeper->source->presence, keeper->source->collector, doubts_targets);
	pthread_mutex_lock(&keeper->lock);
	if (keeper->state.failure.code)
		state.failure = keeper->state.failure;
	keeper->state = state;
	pthread_mutex_unlock(&keeper->lock);
	if (state.failure.code)
		eventfd_write(keeper->news_fd, 1);
	return state;
}

static void take_profile(struct keeper *keeper, struct order *order)
{
	order->status = bd_collector_snapshot_from(keeper->source->collector, order->from,
						   &order->profile, &order->error);
	if (!order->status && *keeper->source->host_name) {
		int name = strings_intern(&order->profile->strings, keeper->source->host_name);

		order->profile->info.host = MAX(name, 0);
	}

	bool is_empty = !order->status && !order->profile->samples.count;
	const struct presence_state targets = look(keeper, is_empty).targets;

	order->has_no_target = targets.ended && !targets.present;
}

/* Returns whether there was anything to do. */
static bool take_turn(struct keeper *keeper)
{
	struct source *next = NULL;

	pthread_mutex_lock(&keeper->lock);

	struct order *order = pop(&keeper->queued_for_old);

	if (!order)
		next = TAKE(keeper->next_source);
	if (!order && !next && keeper->profiles < PROFILES_MAX)
		order = pop(&keeper->queued);
	keeper->profiles += order != NULL;
	pthread_mutex_unlock(&keeper->lock);

	if (next) {
		source_destroy(keeper->source);
		keeper->source = next;
	} else if (order) {
		if (!order->abandoned)
			take_profile(keeper, order);
		pool_submit(keeper->pool, &order->job);
	}
	return next || order;
}

static bool should_quit(struct keeper *keeper)
{
	pthread_mutex_lock(&keeper->lock);

	bool quit = keeper->quit;

	pthread_mutex_unlock(&keeper->lock);
	return quit;
}

static void sleep_until_needed(struct keeper *keeper)
{
	struct pollfd watched[] = {
		{.fd = keeper->wake_fd, .events = POLLIN},
		{.fd = bd_collector_fd(keeper->source->collector), .events = POLLIN},
	};
	eventfd_t wakes;

	if (poll(watched, ARRAY_SIZE(watched), STATS_AGE_MS) > 0)
		eventfd_read(keeper->wake_fd, &wakes);
}

static void *run(void *argument)
{
	struct keeper *keeper = argument;

	while (!should_quit(keeper)) {
		if (take_turn(keeper))
			continue;
		look(keeper, false);
		pool_tend(keeper->pool);
		sleep_until_needed(keeper);
	}
	return NULL;
}

static void on_news(int fd, short what __attribute__((unused)), void *argument)
{
	struct keeper *keeper = argument;
	const struct keeper_calls *calls = &keeper->calls;
	struct order_queue done = STAILQ_HEAD_INITIALIZER(done);
	eventfd_t count;

	eventfd_read(fd, &count);
	pthread_mutex_lock(&keeper->lock);

	const struct bd_error failure = keeper->state.failure;

	STAILQ_CONCAT(&done, &keeper->done);
	pthread_mutex_unlock(&keeper->lock);

	for (struct order *order; (order = pop(&done));) {
		keeper->under_way--;
		order->type->finish(order, calls->context);
		order_destroy(order);
	}
	if (failure.code && !keeper->told_of_failure) {
		keeper->told_of_failure = true;
		calls->on_failure(calls->context, &failure);
	}
}

int keeper_create(struct event_base *base, const struct keeper_calls *calls, struct keeper **keeper,
		  struct bd_error *error)
{
	struct keeper *made = calloc(1, sizeof(*made));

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
		keeper_destroy(made);
		return fail(error, -ENOMEM, "out of memory or descriptors");
	}
	*keeper = made;
	return 0;
}

void keeper_destroy(struct keeper *keeper)
{
	if (!keeper)
		return;
	if (keeper->running) {
		pthread_mutex_lock(&keeper->lock);
		keeper->quit = true;
		pthread_mutex_unlock(&keeper->lock);
		eventfd_write(keeper->wake_fd, 1);
		pthread_join(keeper->thread, NULL);
	}
	pool_destroy(keeper->pool);
	STAILQ_CONCAT(&keeper->done, &keeper->queued);
	STAILQ_CONCAT(&keeper->done, &keeper->queued_for_old);
	for (struct order *order; (order = pop(&keeper->done));)
		order_destroy(order);
	source_destroy(keeper->source);
	source_destroy(keeper->next_source);
	if (keeper->news)
		event_free(keeper->news);
	close_fd(&keeper->wake_fd);
	close_fd(&keeper->news_fd);
	pthread_mutex_destroy(&keeper->lock);
	free(keeper);
}

int keeper_start(struct keeper *keeper, struct source *source, struct bd_error *error)
{
	keeper->source = source;
	look(keeper, false);

	int err = thread_start(&keeper->thread, "bd-keeper", run, keeper);

	keeper->running = !err;
	return err ? fail(error, err, "cannot start a thread: %s", errno_text(err)) : 0;
}

void keeper_switch(struct keeper *keeper, struct source *source)
{
	pthread_mutex_lock(&keeper->lock);

	struct source *unused = keeper->next_source;

	keeper->next_source = source;
	STAILQ_CONCAT(&keeper->queued_for_old, &keeper->queued);
	pthread_mutex_unlock(&keeper->lock);
	eventfd_write(keeper->wake_fd, 1);
	source_destroy(unused);
}

void keeper_order(struct keeper *keeper, struct order *order)
{
	order->job.type = &order_job;
	keeper->under_way++;
	pthread_mutex_lock(&keeper->lock);
	STAILQ_INSERT_TAIL(&keeper->queued, order, link);
	pthread_mutex_unlock(&keeper->lock);
	eventfd_write(keeper->wake_fd, 1);
}

bool keeper_is_idle(const struct keeper *keeper)
{
	return !keeper->under_way;
}

struct keeper_state keeper_state(struct keeper *keeper)
{
	pthread_mutex_lock(&keeper->lock);

	struct keeper_state state = keeper->state;

	pthread_mutex_unlock(&keeper->lock);
	return state;
}
