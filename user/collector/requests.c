#include "collector/requests.h"

#include <sys/eventfd.h>

/* A smaller difference between the clocks is left alone, so that spans stay end to end. */
#define CLOCK_STEP_NS NS_PER_S

struct start_request {
	struct request request;
	struct bd_error *error;
};

static bool step_start(struct pipeline *pipeline, struct request *request)
{
	struct profile_info *info = &pipeline->context.profile->info;

	/* A recording opens from its first block on. */
	if (pipeline->context.sampling)
		return !pipeline->recorder.writing ||
		       pipeline->context.now > info->start + PATIENCE_NS;
	/* A name that matches a target calls for another process scan. */
	if (!resync_is_settled(&pipeline->resync) ||
	    !interpreters_are_settled(&pipeline->interpreters) ||
	    (target_list_has_names(pipeline->cgroups.targets) &&
	     !cgroups_are_settled(&pipeline->cgroups)))
		return false;
	info->start = info->end = now_ns();
	info->wall_start = clock_ns(CLOCK_REALTIME);
	request->status = capture_start_sampling(pipeline->context.capture,
						 ((struct start_request *)request)->error);
	pipeline->context.sampling = !request->status;
	if (!pipeline->context.sampling)
		return true;
	waits_poll(&pipeline->waits, 0);
	return !recorder_poll(&pipeline->recorder);
}

int request_start(struct pipeline *pipeline, struct bd_error *error)
{
	struct start_request start = {{.step = step_start}, error};

	return pipeline_run(pipeline, &start.request);
}

struct timed_request {
	struct request request;
	uint64_t from, time;
	bool has_end;	      /* a snapshot's `time` moves no more */
	size_t frame_count;   /* once the samples are all there */
	uint64_t complete_at; /* and when that was */
	struct bd_profile *profile;
};

static bool step_close_waits(struct pipeline *pipeline, struct request *request)
{
	(void)request;
	return waits_close(&pipeline->waits, pipeline->context.watermark);
}

void request_close_waits(struct pipeline *pipeline)
{
	struct request request = {.step = step_close_waits};

	if (pipeline->waits.enabled)
		pipeline_run(pipeline, &request);
}

static bool step_stop(struct pipeline *pipeline, struct request *request)
{
	uint64_t time = ((struct timed_request *)request)->time;

	pipeline->context.sampling = false;
	if (pipeline->context.watermark != UINT64_MAX ||
	    walker_is_behind(&pipeline->walker, UINT64_MAX) || pipeline->live.first)
		return false;
	pipeline->context.profile->info.end = time;
	pipeline->context.profile->info.ending = BD_ENDING_STOPPED;
	resync_close(&pipeline->resync);
	ledgers_close(&pipeline->ledgers, time);
	waits_finish(&pipeline->waits);
	live_poll(&pipeline->live);
	return true;
}

void request_stop(struct pipeline *pipeline, uint64_t time)
{
	struct timed_request stop = {{.step = step_stop}, .time = time};

	pipeline_run(pipeline, &stop.request);
}

static bool step_detach(struct pipeline *pipeline, struct request *request __attribute__((unused)))
{
	capture_detach(pipeline->context.capture);
	return true;
}

void request_detach(struct pipeline *pipeline)
{
	struct request detach = {.step = step_detach};

	pipeline_run(pipeline, &detach);
}

struct outcome_request {
	struct request request;
	const struct bd_outcome *outcome;
};

static bool step_outcome(struct pipeline *pipeline, struct request *request)
{
	const struct bd_outcome *outcome = ((struct outcome_request *)request)->outcome;
	struct profile_info *info = &pipeline->context.profile->info;

	info->ending = outcome->ending;
	info->command_status = outcome->status;
	info->command_signal = outcome->signal;
	return true;
}

void request_set_outcome(struct pipeline *pipeline, const struct bd_outcome *outcome)
{
	struct outcome_request set = {{.step = step_outcome}, outcome};

	pipeline_run(pipeline, &set.request);
}

static bool is_within(const struct bd_profile *profile, const struct profile_sample *sample,
		      void *arg)
{
	const struct timed_request *span = arg;

	(void)profile;
	return sample->time >= span->from && sample->time <= span->time;
}

/* True once the samples from before the request's time are all in the profile, and named. */
static bool has_caught_up(struct pipeline *pipeline, struct timed_request *timed)
{
	if (pipeline->context.watermark < timed->time ||
	    walker_is_behind(&pipeline->walker, timed->time))
		return false;
	timed->frame_count = timed->frame_count ?: pipeline->context.profile->frames.count;
	timed->complete_at = timed->complete_at ?: pipeline->context.now;
	return jit_catch_up(&pipeline->jit, timed->complete_at) &&
	       naming_is_done(&pipeline->naming, timed->frame_count);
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

/* A window lasts for months, through a step of the wall clock or a suspend. */
static void follow_wall_clock(struct profile_info *info)
{
	uint64_t before = now_ns(), wall = clock_ns(CLOCK_REALTIME), now = now_ns();
	uint64_t wall_start = wall - (now - info->start);

	if (wall >= now - info->start && (uint64_t)llabs((int64_t)(wall_start - info->wall_start)) >
						 CLOCK_STEP_NS + now - before)
		info->wall_start = wall_start;
}

/*
 * Waits are counted up to where the merge has come, so the snapshot goes as far. After the last
 * drain the watermark is no time at all.
 */
static void settle_end(struct pipeline *pipeline, struct timed_request *snapshot)
{
	if (!snapshot->has_end && pipeline->context.watermark != UINT64_MAX)
		snapshot->time = pipeline->context.watermark - 1;
	snapshot->has_end = true;
	/* In each round: a wait may only now have got its stack, and may end in the next. */
	waits_slice(&pipeline->waits, snapshot->time);
}

static bool step_snapshot(struct pipeline *pipeline, struct request *request)
{
	struct timed_request *snapshot = (struct timed_request *)request;
	const struct profile_info *info = &pipeline->context.profile->info;

	if (pipeline->context.sampling && pipeline->waits.enabled &&
	    pipeline->context.watermark >= snapshot->time)
		settle_end(pipeline, snapshot);
	if (!has_caught_up(pipeline, snapshot))
		return false;
	if (pipeline->context.options->window_ns)
		follow_wall_clock(&pipeline->context.profile->info);

	uint64_t end = MIN(info->end, snapshot->time);

	snapshot->from = MAX(snapshot->from, window_start(&pipeline->window, info->start, end));
	snapshot->profile = profile_select(pipeline->context.profile, is_within, snapshot);
	if (!snapshot->profile) {
		request->status = -ENOMEM;
		return true;
	}
	trim(snapshot->profile, pipeline->context.events, MIN(snapshot->from, end), end);
	if (snapshot->time != UINT64_MAX || snapshot->from > info->start)
		snapshot->profile->info.ending = BD_ENDING_CLOCK;
	rates_weigh(&pipeline->rates, snapshot->profile);
	return true;
}

int request_snapshot(struct pipeline *pipeline, uint64_t from, uint64_t time,
		     struct bd_profile **profile)
{
	struct timed_request snapshot = {{.step = step_snapshot}, .from = from, .time = time};
	int status = pipeline_run(pipeline, &snapshot.request);

	if (!status)
		*profile = snapshot.profile;
	return status;
}

struct pending_snapshot {
	struct timed_request timed;
	atomic_bool ready;
};

static bool step_pending(struct pipeline *pipeline, struct request *request)
{
	if (!step_snapshot(pipeline, request))
		return false;
	((struct pending_snapshot *)request)->ready = true;
	eventfd_write(pipeline->context.mailbox->fd, 1);
	return true;
}

struct pending_snapshot *request_begin_snapshot(struct pipeline *pipeline, uint64_t from,
						uint64_t time)
{
	struct pending_snapshot *pending = calloc(1, sizeof(*pending));

	if (pending) {
		pending->timed =
			(struct timed_request){{.step = step_pending}, .from = from, .time = time};
		inbox_ask(&pipeline->inbox, &pending->timed.request);
	}
	return pending;
}

bool pending_snapshot_is_ready(const struct pending_snapshot *pending)
{
	return pending->ready;
}

struct bd_profile *pending_snapshot_end(struct pending_snapshot *pending, struct pipeline *pipeline)
{
	struct bd_profile *profile = pending->timed.profile;

	if (pipeline)
		inbox_await(&pipeline->inbox);
	free(pending);
	return profile;
}

struct finish_request {
	struct timed_request timed;
	const struct bd_profile *named;
};

static bool step_finish(struct pipeline *pipeline, struct request *request)
{
	struct finish_request *finish = (struct finish_request *)request;

	if (!has_caught_up(pipeline, &finish->timed) || pipeline->recorder.writing)
		return false;
	request->status = recorder_finish(&pipeline->recorder, finish->named);
	return true;
}

int request_finish_recording(struct pipeline *pipeline, const struct bd_profile *named)
{
	struct finish_request finish = {{{.step = step_finish}, .time = UINT64_MAX}, named};

	return pipeline_run(pipeline, &finish.timed.request);
}
