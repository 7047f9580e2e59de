/* Takes snapshots and finishes recordings. Both wait until their samples are walked and named. */
#include <sys/eventfd.h>

#include "collector/collector.h"
#include "profile/coverage.h"
#include "profile/heap.h"

/* A smaller change of the wall clock is ignored, so that successive snapshots join exactly. */
#define CLOCK_STEP_NS NS_PER_S

static bool has_caught_up(struct pipeline *pipeline, struct catch_up *until)
{
	if (pipeline->context.watermark < until->time ||
	    walker_is_behind(&pipeline->walker, until->time))
		return false;
	until->frame_count = until->frame_count ?: pipeline->context.profile->frames.count;
	until->complete_at = until->complete_at ?: pipeline->context.now;
	return runtimes_catch_up(&pipeline->runtimes, until->complete_at) &&
	       naming_is_done(&pipeline->naming, until->frame_count);
}

static bool is_within(const struct bd_profile *profile, const struct profile_sample *sample,
		      void *arg)
{
	const struct snapshot *snapshot = arg;

	(void)profile;
	return sample->time >= snapshot->from && sample->time <= snapshot->until.time;
}

static void trim(struct bd_profile *profile, const struct event_spec *events, uint64_t start,
		 uint64_t end)
{
	struct profile_info *info = &profile->info;

	while (profile->events.count && events[profile->events.count - 1].hidden)
		profile->events.count--;
	profile_drop_losses(profile, start);
	info->wall_start += start - info->start;
	info->start = start;
	info->end = end;
	coverage_clip(&profile->coverage, start, end);
}

/* A window may run for months, in which the wall clock may be stepped or the machine suspended. */
static void follow_wall_clock(struct profile_info *info)
{
	uint64_t before = now_ns(), wall = clock_ns(CLOCK_REALTIME), now = now_ns();
	uint64_t wall_start = wall - (now - info->start);

	if (wall >= now - info->start && (uint64_t)llabs((int64_t)(wall_start - info->wall_start)) >
						 CLOCK_STEP_NS + now - before)
		info->wall_start = wall_start;
}

/*
 * Open waits are counted up to the watermark, so the snapshot must end there too. After the last
 * drain the watermark is UINT64_MAX, and the end stays as it was asked for.
 */
static void settle_end(struct pipeline *pipeline, struct snapshot *snapshot)
{
	if (!snapshot->has_end && pipeline->context.watermark != UINT64_MAX)
		snapshot->until.time = pipeline->context.watermark - 1;
	snapshot->has_end = true;
	/* Each round slices again, since a wait may just have got its stack, and may end soon. */
	waits_slice(&pipeline->waits, snapshot->until.time);
}

static struct bd_profile *copy_samples(struct pipeline *pipeline, struct snapshot *snapshot)
{
	struct context *context = &pipeline->context;
	struct profile_info *info = &context->profile->info;
	uint64_t end = MIN(info->end, snapshot->until.time);

	if (context->options->window_ns)
		follow_wall_clock(info);
	snapshot->from = MAX(snapshot->from, window_start(&pipeline->window, info->start, end));

	/* A snapshot of the last seconds does not go through the whole window. */
	size_t older = window_count_older(&pipeline->window, snapshot->from);
	struct bd_profile recent = *context->profile;

	if (older) {
		recent.samples.items += older;
		recent.samples.count -= older;
	}

	/* The blocks that are still held belong to every snapshot, however old they are. */
	AUTO_VEC typeof(recent.blocks) blocks = {0};

	if (vec_append(&blocks, recent.blocks.items, recent.blocks.count))
		return NULL;
	recent.blocks = blocks;
	profile_carry_blocks(&recent, snapshot->from);

	int has_sums = summing_add_to(&pipeline->summing, &recent);
	struct bd_profile *copy =
		has_sums < 0 ? NULL : profile_select(&recent, is_within, snapshot);

	if (has_sums > 0) {
		vec_free(&recent.samples);
		vec_free(&recent.coverage);
	}
	if (!copy || profile_settle_heap(copy, snapshot->until.time)) {
		bd_profile_destroy(copy);
		return NULL;
	}
	trim(copy, context->events, MIN(snapshot->from, end), end);
	if (snapshot->until.time != UINT64_MAX || snapshot->from > info->start)
		copy->info.ending = BD_ENDING_CLOCK;
	rates_weigh(&pipeline->rates, copy);
	return copy;
}

static int step_snapshot(struct pipeline *pipeline, void *arg)
{
	struct snapshot *snapshot = arg;
	const struct context *context = &pipeline->context;

	if (context->sampling && pipeline->waits.enabled &&
	    context->watermark >= snapshot->until.time)
		settle_end(pipeline, snapshot);
	if (!has_caught_up(pipeline, &snapshot->until))
		return STEP_AGAIN;
	snapshot->profile = copy_samples(pipeline, snapshot);
	snapshot->ready = true;
	eventfd_write(context->mailbox->fd, 1);
	return 0;
}

/* The mailbox's descriptor becomes readable when the snapshot is ready. */
static void ask(struct bd_collector *collector, struct snapshot *snapshot, uint64_t from)
{
	aux_capture_flush(collector->inputs.aux);

	uint64_t time = collector->phase == PHASE_RUNNING ? now_ns() : UINT64_MAX;

	*snapshot = (struct snapshot){from, .until.time = time};
	capture_thread_flush(&collector->capture_thread, time);
	inbox_ask(&collector->pipeline->inbox, (struct request){step_snapshot, snapshot});
}

int bd_collector_snapshot(struct bd_collector *collector, struct bd_profile **profile,
			  struct bd_error *error)
{
	return bd_collector_snapshot_from(collector, 0, profile, error);
}

int bd_collector_snapshot_from(struct bd_collector *collector, uint64_t from,
			       struct bd_profile **profile, struct bd_error *error)
{
	struct snapshot snapshot;
	int status = expect_started(collector, error);

	if (status)
		return status;
	ask(collector, &snapshot, from);
	inbox_await(&collector->pipeline->inbox);
	if (snapshot.profile)
		*profile = snapshot.profile;
	bd_collector_step(collector, NULL);
	return snapshot.profile ? 0 : fail_no_memory(error);
}

int bd_collector_begin_snapshot(struct bd_collector *collector, uint64_t from,
				struct bd_error *error)
{
	int status = expect_started(collector, error);

	if (status)
		return status;
	if (collector->has_pending)
		return fail(error, -EBUSY, "a snapshot has been begun already: take it first");
	ask(collector, &collector->pending, from);
	collector->has_pending = true;
	return 0;
}

int bd_collector_take_snapshot(struct bd_collector *collector, struct bd_profile **profile,
			       struct bd_error *error)
{
	*profile = NULL;
	if (!collector->has_pending)
		return fail(error, -EINVAL, "no snapshot has been begun");
	if (!collector->pending.ready)
		return fail(error, -EAGAIN, "the snapshot is not ready yet");
	if (collector->pipeline)
		inbox_await(&collector->pipeline->inbox);
	collector->has_pending = false;
	*profile = TAKE(collector->pending.profile);
	return *profile ? 0 : fail_no_memory(error);
}

struct finish_request {
	struct catch_up until;
	const struct bd_profile *named;
};

static int step_finish(struct pipeline *pipeline, void *arg)
{
	struct finish_request *finish = arg;

	if (!has_caught_up(pipeline, &finish->until) || pipeline->recorder.writing)
		return STEP_AGAIN;
	return recorder_finish(&pipeline->recorder, finish->named);
}

int bd_collector_finish_recording(struct bd_collector *collector, const struct bd_profile *named,
				  struct bd_error *error)
{
	if (collector->phase != PHASE_STOPPED || !collector->is_recording)
		return fail(error, -EINVAL, "only a stopped collector's recording can be finished");

	struct finish_request finish = {{.time = UINT64_MAX}, named};
	int status = pipeline_run(collector->pipeline, step_finish, &finish);

	bd_collector_step(collector, NULL);
	return status ? fail(error, status, "%s", errno_text(status)) : 0;
}
