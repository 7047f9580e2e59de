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

	/* A recording can be opened only once it has its first block, so wait for that. */
	if (pipeline->context.sampling)
		return !pipeline->recorder.writing ||
		       pipeline->context.now > info->start + PATIENCE_NS;
	/* A cgroup's name may turn out to match a target, and then needs another process scan. */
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
	waits_start(&pipeline->waits);
	return !recorder_poll(&pipeline->recorder);
}

int request_start(struct pipeline *pipeline, struct bd_error *error)
{
	struct start_request start = {{.step = step_start}, error};

	return pipeline_run(pipeline, &start.request);
}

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

struct stop_request {
	struct request request;
	uint64_t time;
};

static bool step_stop(struct pipeline *pipeline, struct request *request)
{
	uint64_t time = ((struct stop_request *)request)->time;

	pipeline->context.sampling = false;
	if (pipeline->context.watermark != UINT64_MAX ||
	    walker_is_behind(&pipeline->walker, UINT64_MAX) || live_is_behind(&pipeline->live))
		return false;
	pipeline->context.profile->info.end = time;
	pipeline->context.profile->info.ending = BD_ENDING_STOPPED;
	resync_close(&pipeline->resync);
	ledgers_close(&pipeline->ledgers, time);
	waits_finish(&pipeline->waits);
	live_flush(&pipeline->live);
	return true;
}

void request_stop(struct pipeline *pipeline, uint64_t time)
{
	struct stop_request stop = {{.step = step_stop}, .time = time};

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

/* How far a request has come that needs all samples up to `time` to be in the profile, and named.
 */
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
	struct request request;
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
 * Waits are counted up to where the merge has come, so the snapshot goes as far. After the last
 * drain the watermark is no time at all.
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

static bool step_snapshot(struct pipeline *pipeline, struct request *request)
{
	struct snapshot *snapshot = (struct snapshot *)request;
	const struct context *context = &pipeline->context;

	if (context->sampling && pipeline->waits.enabled &&
	    context->watermark >= snapshot->until.time)
		settle_end(pipeline, snapshot);
	if (!has_caught_up(pipeline, &snapshot->until))
		return false;
	snapshot->profile = copy_samples(pipeline, snapshot);
	snapshot->ready = true;
	eventfd_write(context->mailbox->fd, 1);
	return true;
}

struct snapshot *request_snapshot(struct pipeline *pipeline, uint64_t from, uint64_t time)
{
	struct snapshot *snapshot = malloc(sizeof(*snapshot));

	if (snapshot) {
		*snapshot = (struct snapshot){{.step = step_snapshot}, from, .until.time = time};
		inbox_ask(&pipeline->inbox, &snapshot->request);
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
	struct request request;
	struct catch_up until;
	const struct bd_profile *named;
};

static bool step_finish(struct pipeline *pipeline, struct request *request)
{
	struct finish_request *finish = (struct finish_request *)request;

	if (!has_caught_up(pipeline, &finish->until) || pipeline->recorder.writing)
		return false;
	request->status = recorder_finish(&pipeline->recorder, finish->named);
	return true;
}

int request_finish_recording(struct pipeline *pipeline, const struct bd_profile *named)
{
	struct finish_request finish = {{.step = step_finish}, {.time = UINT64_MAX}, named};

	return pipeline_run(pipeline, &finish.request);
}
