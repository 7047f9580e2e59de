#include "collector/requests.h"

struct start_request {
	struct request request;
	struct bd_error *error;
};

static bool step_start(struct pipeline *pipeline, struct request *request)
{
	struct profile_info *info = &pipeline->shop.profile->info;

	/* A name that matches a target calls for another census. */
	if (!repairs_are_settled(&pipeline->repairs) || pipeline->cgroups.gained_target ||
	    (pipeline->cgroups.target_count && !cgroups_are_settled(&pipeline->cgroups)))
		return false;
	info->start = info->end = now_ns();
	info->wall_start = clock_ns(CLOCK_REALTIME);
	request->status = capture_start_sampling(pipeline->shop.capture,
						 ((struct start_request *)request)->error);
	pipeline->sampling = !request->status;
	return true;
}

int request_start(struct pipeline *pipeline, struct bd_error *error)
{
	struct start_request start = {{.step = step_start}, error};

	return pipeline_run(pipeline, &start.request);
}

struct timed_request {
	struct request request;
	uint64_t time;
	size_t frame_count; /* once the samples are all there */
	struct bd_profile *profile;
};

static bool step_stop(struct pipeline *pipeline, struct request *request)
{
	uint64_t time = ((struct timed_request *)request)->time;

	pipeline->sampling = false;
	if (pipeline->watermark != UINT64_MAX || walker_is_behind(&pipeline->walker, UINT64_MAX))
		return false;
	pipeline->shop.profile->info.end = time;
	pipeline->repairs.closed = true;
	accounts_close(&pipeline->accounts, time);
	capture_detach(pipeline->shop.capture);
	return true;
}

void request_stop(struct pipeline *pipeline, uint64_t time)
{
	struct timed_request stop = {{.step = step_stop}, .time = time};

	pipeline_run(pipeline, &stop.request);
}

static bool is_earlier(const struct bd_profile *profile, const struct profile_sample *sample,
		       void *time)
{
	(void)profile;
	return sample->time < *(const uint64_t *)time;
}

/* True once the samples from before the request's time are all in the profile, and named. */
static bool has_caught_up(struct pipeline *pipeline, struct timed_request *timed)
{
	if (pipeline->watermark < timed->time || walker_is_behind(&pipeline->walker, timed->time))
		return false;
	timed->frame_count = timed->frame_count ?: pipeline->shop.profile->frames.count;
	return naming_is_done(&pipeline->naming, timed->frame_count);
}

static bool step_snapshot(struct pipeline *pipeline, struct request *request)
{
	struct timed_request *snapshot = (struct timed_request *)request;

	if (!has_caught_up(pipeline, snapshot))
		return false;
	snapshot->profile = profile_select(pipeline->shop.profile, is_earlier, &snapshot->time);
	if (snapshot->profile)
		snapshot->profile->info.end = MIN(snapshot->profile->info.end, snapshot->time);
	else
		request->status = -ENOMEM;
	return true;
}

int request_snapshot(struct pipeline *pipeline, uint64_t time, struct bd_profile **profile)
{
	struct timed_request snapshot = {{.step = step_snapshot}, .time = time};
	int status = pipeline_run(pipeline, &snapshot.request);

	if (!status)
		*profile = snapshot.profile;
	return status;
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
