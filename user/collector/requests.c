#include "collector/requests.h"

#include <sys/eventfd.h>

/* A smaller change of the wall clock is ignored, so that successive snapshots join exactly. */
#define CLOCK_STEP_NS NS_PER_S

int step_start(struct pipeline *pipeline, void *error)
{
	struct context *context = &pipeline->context;
	struct profile_info *info = &context->profile->info;

	if (!context->sampling) {
		if (any_part(context, is_ready, false))
			return STEP_AGAIN;
		info->start = info->end = now_ns();
		info->wall_start = clock_ns(CLOCK_REALTIME);

		int status = capture_start_sampling(context->capture, error);

		if (status)
			return status;
		context->sampling = true;
		call_parts(context, begin);
	}
	/* A recording can be opened only once it has its first block, so wait for that. */
	return pipeline->recorder.writing && context->now <= info->start + JOB_TIMEOUT_NS
		       ? STEP_AGAIN
		       : 0;
}

int step_close_waits(struct pipeline *pipeline, void *arg __attribute__((unused)))
{
	return waits_close(&pipeline->waits) ? 0 : STEP_AGAIN;
}

int step_stop(struct pipeline *pipeline, void *time)
{
	struct context *context = &pipeline->context;
	struct profile_info *info = &context->profile->info;

	context->sampling = false;
	if (context->watermark != UINT64_MAX || walker_is_behind(&pipeline->walker, UINT64_MAX) ||
	    live_is_behind(&pipeline->live))
		return STEP_AGAIN;
	info->end = *(const uint64_t *)time;
	info->ending = BD_ENDING_STOPPED;
	call_parts(context, end, info->end);
	return 0;
}

int step_detach(struct pipeline *pipeline, void *arg __attribute__((unused)))
{
	capture_detach(pipeline->context.capture);
	return 0;
}

int step_set_outcome(struct pipeline *pipeline, void *arg)
{
	const struct bd_outcome *outcome = arg;
	struct profile_info *info = &pipeline->context.profile->info;

	info->ending = outcome->ending;
	info->command_status = outcome->status;
	info->command_signal = outcome->signal;
	return 0;
}

/* The progress of a request that needs all samples up to `time` in the profile, and named. */
struct catch_up {
	uint64_t time;
	uint64_t complete_at; /* when the samples were all there, or 0 */
	size_t frame_count;   /* the profile's, at that moment */
};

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

struct snapshot {
	uint64_t from;
	struct catch_up until;
	bool has_end; /* `until.time` no longer moves */
	struct bd_profile *profile;
	atomic_bool ready;
};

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

	struct bd_profile *copy = profile_select(context->profile, is_within, snapshot);

	if (!copy)
		return NULL;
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

struct snapshot *request_snapshot(struct pipeline *pipeline, uint64_t from, uint64_t time)
{
	struct snapshot *snapshot = malloc(sizeof(*snapshot));

	if (snapshot) {
		*snapshot = (struct snapshot){from, .until.time = time};
		inbox_ask(&pipeline->inbox, (struct request){step_snapshot, snapshot});
	}
	return snapshot;
}

bool snapshot_is_ready(const struct snapshot *snapshot)
{
	return snapshot->ready;
}

struct bd_profile *snapshot_end(struct snapshot *snapshot, struct pipeline *pipeline)
{
	if (pipeline)
		inbox_await(&pipeline->inbox);

	struct bd_profile *profile = snapshot->profile;

	free(snapshot);
	return profile;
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

int request_finish_recording(struct pipeline *pipeline, const struct bd_profile *named)
{
	return pipeline_run(pipeline, step_finish,
			    &(struct finish_request){{.time = UINT64_MAX}, named});
}
