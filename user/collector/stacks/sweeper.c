#include "collector/stacks/sweeper.h"

/* Regular sweeps find the threads that were woken long ago, and have not run yet. */
#define PERIOD_NS NS_PER_S
#define PAUSE_NS (100 * NS_PER_MS)
/* Sweeps take a fiftieth of a CPU, or up to a tenth where that keeps them a second apart. */
#define PAUSE_FACTOR 50
#define PAUSE_FACTOR_MIN 10
/* A sweep that spends this long on one thread is abandoned, and another begins. */
#define STALL_NS (2 * NS_PER_S)
/* A longer time between two polls means that the whole collector stood still. */
#define POLL_GAP_MAX_NS (200 * NS_PER_MS)

struct sweep_job {
	struct pipeline_job base;
	struct sweep sweep;
	uint32_t stuck_on;
	int status;
};

static void read_sweep(struct job *job)
{
	struct sweep_job *sweeping = (struct sweep_job *)job;

	sweeping->status = sweeping->status ?: sweep_read(&sweeping->sweep);
}

static void forget_stuck(struct sweeper *sweeper, const struct sweep_job *job)
{
	for (size_t i = 0; i < sweeper->stuck.count; i++) {
		if (sweeper->stuck.items[i] == job)
			sweeper->stuck.items[i] = sweeper->stuck.items[--sweeper->stuck.count];
	}
}

static void count_untracked(struct sweeper *sweeper, uint64_t threads)
{
	uint64_t from = sweeper->counted_until ?: sweeper->context->profile->info.start;

	sweeper->counted_until = MAX(from, MIN(sweeper->started, wait_hooks_end(sweeper->hooks)));
	sweeper->untracked_ns += threads * (sweeper->counted_until - from);
}

static void finish_sweep(struct job *job, void *part)
{
	struct sweep_job *sweeping = (struct sweep_job *)job;
	struct sweeper *sweeper = part;

	if (sweeping != sweeper->job) {
		forget_stuck(sweeper, sweeping);
		return;
	}

	uint64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	int status = sweeping->status
			     ?: wait_hooks_finish_sweep(sweeper->hooks, &sweeping->sweep,
							&sweeper->context->found);
	uint64_t cpu_ns = job->cpu_ns + clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
	uint64_t pause = MAX(PAUSE_FACTOR_MIN * cpu_ns, MIN(PAUSE_FACTOR * cpu_ns, NS_PER_S));

	sweeper->job = NULL;
	sweeper->next_start = sweeper->context->now + MAX(PAUSE_NS, pause);
	if (status) {
		log_warning(sweeper->context->log, "cannot look for blocked threads: %s",
			    errno_text(status));
		sweeper->next_start += JOB_TIMEOUT_NS;
		return;
	}
	count_untracked(sweeper, sweeping->sweep.untracked);
	if (sweeping->sweep.is_partial) {
		sweeper->wanted = true;
		sweeper->next_start = sweeper->context->now + PAUSE_NS;
	} else {
		sweeper->whole_from = sweeper->started;
		sweeper->whole_until = now_ns();
	}
}

static void destroy_sweep(struct job *job)
{
	struct sweep_job *sweeping = (struct sweep_job *)job;

	sweep_deinit(&sweeping->sweep);
	pipeline_job_free(&sweeping->base);
}

static void start_sweep(struct sweeper *sweeper)
{
	static const struct job_type type = {read_sweep, finish_sweep, destroy_sweep};
	struct sweep_job *job = pipeline_job_create(sweeper->context, sizeof(*job), &type, sweeper);

	if (!job)
		return;
	job->status = wait_hooks_prepare_sweep(sweeper->hooks, &job->sweep);
	job->sweep.stuck_count = MIN(sweeper->stuck.count, SWEEP_STUCK_MAX);
	for (size_t i = 0; i < job->sweep.stuck_count; i++)
		job->sweep.stuck_pids[i] = sweeper->stuck.items[i]->stuck_on;
	sweeper->job = job;
	sweeper->wanted = false;
	sweeper->started = sweeper->polled = now_ns();
	sweeper->stalled_ns = sweeper->threads_read = 0;
	pool_submit(sweeper->context->urgent_pool, &job->base.job);
}

/* One process whose memory cannot be read must not hide the waits of all others. */
static void watch_progress(struct sweeper *sweeper)
{
	struct sweep_job *job = sweeper->job;
	uint64_t now = now_ns();

	sweeper->stalled_ns += MIN(now - sweeper->polled, POLL_GAP_MAX_NS);
	sweeper->polled = now;
	if (job->sweep.threads_read != sweeper->threads_read)
		sweeper->stalled_ns = 0;
	sweeper->threads_read = job->sweep.threads_read;
	job->stuck_on = job->sweep.reading_pid;
	if (sweeper->stalled_ns < STALL_NS || !job->stuck_on ||
	    context_check(sweeper->context, vec_push(&sweeper->stuck, job)))
		return;
	log_warning(sweeper->context->log,
		    "reading the memory of process %u hangs, so its blocked threads get cut stacks",
		    job->stuck_on);
	start_sweep(sweeper);
}

static bool is_wanted(const struct sweeper *sweeper)
{
	return sweeper->wanted || wait_hooks_want_sweep(sweeper->hooks);
}

void sweeper_poll(struct sweeper *sweeper)
{
	if (sweeper->context->now >= sweeper->next_regular) {
		sweeper->next_regular = sweeper->context->now + PERIOD_NS;
		sweeper->wanted = true;
	}
	if (sweeper->job)
		watch_progress(sweeper);
	else if (sweeper->context->now >= sweeper->next_start && is_wanted(sweeper))
		start_sweep(sweeper);
}

bool sweeper_finish(struct sweeper *sweeper)
{
	if (sweeper->job) {
		watch_progress(sweeper);
		/* The pool had no thread for it. The waits that it would have found are lost. */
		if (sweeper->stalled_ns >= JOB_TIMEOUT_NS)
			sweeper->job = NULL;
		return !sweeper->job;
	}
	if (!is_wanted(sweeper) && sweeper->whole_from == sweeper->started)
		return true;
	/* A last sweep that has failed is not repeated. */
	if (sweeper->started >= wait_hooks_end(sweeper->hooks) && !is_wanted(sweeper))
		return true;
	start_sweep(sweeper);
	return !sweeper->job;
}

void sweeper_request(struct sweeper *sweeper)
{
	sweeper->wanted = true;
}

void sweeper_init(struct sweeper *sweeper, struct context *context, const struct wait_hooks *hooks)
{
	*sweeper = (struct sweeper){.context = context, .hooks = hooks};
}

void sweeper_deinit(struct sweeper *sweeper)
{
	vec_free(&sweeper->stuck);
}
