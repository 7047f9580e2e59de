#include "collector/waits.h"

/* With more open waits than this, slices grow longer, to keep their number in bounds. */
#define SLICES_PER_SECOND 2000
#define SWEEP_PAUSE_NS (100 * NS_PER_MS)
#define SWEEP_PAUSE_FACTOR 50
/* For threads that became targets while they were blocked. */
#define SWEEP_PERIOD_NS (5 * NS_PER_S)
#define STATE_MODULE "[waits]"

struct wait {
	uint64_t accounted; /* up to this time it is in the profile */
	uint64_t woken, end;
	uint64_t blocked_ns, queued_ns; /* before it began */
	enum wait_state state;
	uint32_t stack, task;
	uint16_t cpu;
	bool resolved, closed, failed;
};

/* The innermost frame of a wait says what kind it is. */
static int state_frame(struct bd_profile *profile, enum wait_state state)
{
	static const char *const names[] = {[WAIT_SLEEP] = "[sleep]",
					    [WAIT_IO] = "[I/O]",
					    [WAIT_RUNNABLE] = "[waiting for a CPU]"};
	int path = strings_intern(&profile->strings, STATE_MODULE);
	int module =
		path < 0 ? path
			 : profile_intern_module(profile, &(struct profile_module){.path = path});
	int frame = module < 0 ? module
			       : profile_intern_frame(profile, &(struct profile_frame){
								       .address = state,
								       .function_start = state,
								       .module = module,
								       .kind = FRAME_KERNEL,
							       });

	if (frame < 0 || profile->frames.items[frame].line_count)
		return frame;
	return profile_name_frame(profile, frame, &(struct source_line){.name = names[state]}, 1)
		       ?: frame;
}

static int stack_in_state(struct waits *waits, uint32_t index, enum wait_state state)
{
	struct bd_profile *profile = waits->shop->profile;
	const struct profile_stack *stack = &profile->stacks.items[index];
	int frame = state_frame(profile, state);

	waits->scratch.count = 0;
	if (frame < 0 || vec_push(&waits->scratch, (uint32_t)frame) ||
	    vec_append(&waits->scratch, profile_stack_frames(profile, stack), stack->depth))
		return -ENOMEM;
	return profile_intern_stack(profile, waits->scratch.items, waits->scratch.count,
				    stack->cut);
}

static void charge(struct waits *waits, const struct wait *wait, uint64_t length,
		   enum wait_state state)
{
	if (!length || wait->failed)
		return;
	waits->carry_ns += length;

	struct profile_sample sample = {
		.time = wait->accounted,
		.weight = waits->carry_ns / NS_PER_US,
		.task = wait->task,
		.event = waits->event,
		.cpu = wait->cpu,
	};
	int stack = sample.weight ? stack_in_state(waits, wait->stack, state) : 0;

	waits->carry_ns %= NS_PER_US;
	sample.stack = stack;
	if (sample.weight)
		workshop_check(waits->shop,
			       stack < 0 ? stack
					 : vec_push(&waits->shop->profile->samples, sample));
}

static void account(struct waits *waits, struct wait *wait, uint64_t until, enum wait_state state)
{
	uint64_t length = until - MIN(until, wait->accounted);

	wait->accounted += length;
	charge(waits, wait, length, state);
}

static void finish_if_complete(struct waits *waits, struct wait *wait)
{
	if (!wait->resolved || !wait->closed)
		return;
	account(waits, wait, wait->woken, wait->state);
	account(waits, wait, wait->end, WAIT_RUNNABLE);
	free(wait);
}

static void close_wait(struct waits *waits, struct wait *wait, uint64_t woken, uint64_t end)
{
	wait->woken = woken;
	wait->end = end;
	wait->closed = true;
	finish_if_complete(waits, wait);
}

struct wait *waits_begin(struct waits *waits, const struct record *sample)
{
	struct wait *earlier = map_remove(&waits->open, sample->tid);
	struct wait *wait = malloc(sizeof(*wait));

	/* Its end was lost, at an unknown time. */
	if (earlier) {
		waits->unpaired++;
		close_wait(waits, earlier, 0, 0);
	}
	if (!wait || map_put(&waits->open, sample->tid, wait)) {
		free(wait);
		workshop_check(waits->shop, -ENOMEM);
		return NULL;
	}
	*wait = (struct wait){
		.accounted = sample->time,
		.blocked_ns = sample->sample.blocked_ns,
		.queued_ns = sample->sample.queued_ns,
		.state = sample->sample.wait_state,
		.cpu = sample->cpu,
	};
	/* It has been blocked for a while: since sampling began, at the latest. */
	if (sample->sample.wait_was_found && !wait->blocked_ns && waits->sweeps == 1)
		wait->accounted = MIN(sample->time, waits->shop->profile->info.start);
	return wait;
}

void waits_resolve(struct waits *waits, struct wait *wait, int stack, uint32_t task)
{
	wait->resolved = true;
	wait->stack = MAX(stack, 0);
	wait->task = task;
	wait->failed = stack < 0;
	charge(waits, wait, wait->blocked_ns, wait->state);
	charge(waits, wait, wait->queued_ns, WAIT_RUNNABLE);
	finish_if_complete(waits, wait);
}

void waits_end(struct waits *waits, const struct record *sample)
{
	struct wait *wait = map_remove(&waits->open, sample->tid);

	if (wait)
		close_wait(waits, wait, sample->time - MIN(sample->time, sample->sample.queued_ns),
			   sample->time);
	else
		waits->unpaired++;
}

static void close_all(struct waits *waits, uint64_t time)
{
	map_for_each(entry, &waits->open)
		close_wait(waits, entry->value, time, time);
	map_deinit(&waits->open);
}

void waits_deinit(struct waits *waits)
{
	close_all(waits, 0);
	vec_free(&waits->scratch);
	record_list_clear(&waits->found);
}

void waits_lose(struct waits *waits, uint64_t time)
{
	close_all(waits, time);
	capture_restart_waits(waits->shop->capture);
}

void waits_slice(struct waits *waits, uint64_t time)
{
	waits->last_sliced = MAX(waits->last_sliced, time);
	map_for_each(entry, &waits->open) {
		struct wait *wait = entry->value;

		if (wait->resolved)
			account(waits, wait, time, wait->state);
	}
}

struct sweep_job {
	struct errand errand;
	struct sweep sweep;
	int status;
};

static void take_sweep(struct job *job)
{
	struct sweep_job *taking = (struct sweep_job *)job;

	taking->status = taking->status ?: sweep_take(&taking->sweep);
}

static void finish_sweep(struct job *job, void *part)
{
	struct sweep_job *taking = (struct sweep_job *)job;
	struct waits *waits = part;

	if (taking->status)
		log_warning(waits->shop->log, "cannot look for blocked threads: %s",
			    errno_text(taking->status));
	/* Given up on: the ends of these waits may have left the merge already. */
	if (waits_horizon(waits) == UINT64_MAX)
		capture_restart_waits(waits->shop->capture);
	else
		record_list_move(&waits->found, &taking->sweep.samples);
	waits->sweeping_since = 0;
	waits->sweeps++;
	waits->next_sweep =
		waits->shop->now + MAX(SWEEP_PAUSE_NS, SWEEP_PAUSE_FACTOR * job->cpu_ns);
}

static void destroy_sweep(struct job *job)
{
	struct sweep_job *taking = (struct sweep_job *)job;

	sweep_deinit(&taking->sweep);
	errand_free(&taking->errand);
}

void waits_poll(struct waits *waits, uint64_t watermark)
{
	static const struct job_type type = {take_sweep, finish_sweep, destroy_sweep};
	struct workshop *shop = waits->shop;

	if (!waits->enabled)
		return;
	if (watermark <= shop->now &&
	    watermark >=
		    waits->last_sliced + NS_PER_S * (1 + waits->open.count / SLICES_PER_SECOND))
		waits_slice(waits, watermark);
	if (waits->sweeping_since || shop->now < waits->next_sweep ||
	    (!capture_wants_sweep(shop->capture) &&
	     shop->now < waits->last_sweep + SWEEP_PERIOD_NS))
		return;

	struct sweep_job *taking = errand_create(shop, sizeof(*taking), &type, waits);

	if (!taking)
		return;
	taking->status = capture_prepare_sweep(shop->capture, &taking->sweep);
	waits->sweeping_since = waits->last_sweep = shop->now;
	pool_submit(shop->prompt, &taking->errand.job);
}

uint64_t waits_horizon(const struct waits *waits)
{
	return waits->sweeping_since && waits->shop->now < waits->sweeping_since + PATIENCE_NS
		       ? waits->sweeping_since
		       : UINT64_MAX;
}

void waits_carry(struct waits *waits, struct selection *selection)
{
	map_for_each(entry, &waits->open) {
		struct wait *wait = entry->value;

		if (wait->resolved && !wait->failed) {
			wait->stack = selection_stack(selection, wait->stack);
			wait->task = selection_task(selection, wait->task);
		}
	}
}
