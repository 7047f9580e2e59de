#include "collector/changes.h"

#include "capture/iterator.h"
#include "capture/process_scan.h"

struct target_request {
	struct target_list *list;
	/* The new list, which is then swapped with the old one. It owns no names. */
	struct target_list other;
	struct capture_targets wanted;
	const struct target *changed;
	bool adding;
	uint64_t began; /* 0 until the change has been applied */
	int status;
};

static void target_request_deinit(struct target_request *change)
{
	vec_free(&change->other.all);
	capture_targets_deinit(&change->wanted);
}

static void swap_lists(struct target_request *change)
{
	struct target_list before = *change->list;

	*change->list = change->other;
	change->other = before;
}

static int apply(struct pipeline *pipeline, struct target_request *change)
{
	struct capture *capture = pipeline->context.capture;
	const struct target *target = change->changed;
	int status = 0;

	if (change->adding && target->kind == BD_TARGET_CGROUP)
		status = capture_set_cgroup_target(capture, target->cgroup, true);
	status = status
			 ?: capture_retarget(capture, &change->wanted,
					     change->adding ? 0 : target->process.pid);
	if (!status)
		swap_lists(change);
	cgroups_match_again(&pipeline->cgroups);
	/* This releases the cgroup that was removed, or after a failure the one that was added. */
	vec_for_each(other, &change->other.all) {
		if (other->kind == BD_TARGET_CGROUP)
			cgroups_release_target(&pipeline->cgroups, other->cgroup);
	}
	return status;
}

/* Runs only the part of a process scan that makes pids targets. It reads no file that may hang. */
static int apply_pids(struct capture *capture)
{
	CLEANUP(process_scan_deinit) struct process_scan scan = {.link = -1};
	AUTO_VEC iterator_output unread = {0};

	return capture_prepare_process_scan(capture, &scan) ?: iterator_run(scan.link, &unread);
}

/* A process scan makes the wanted pids targets, and reads the mappings of all that are new. */
static int step_targets(struct pipeline *pipeline, void *arg)
{
	struct target_request *change = arg;
	struct resync *resync = &pipeline->resync;

	if (!change->began) {
		change->status = apply(pipeline, change);
		change->began = pipeline->context.now + 1;
	}

	bool has_scan = resync->last_start >= change->began;
	uint64_t since = MIN(change->began, resync->running_since ?: UINT64_MAX);

	if (!change->status)
		resync_hurry(resync, change->began);
	if (!change->status && pipeline->context.now < since + JOB_TIMEOUT_NS &&
	    (!has_scan || !interpreters_are_settled(&pipeline->interpreters)))
		return STEP_AGAIN;
	if (!change->status && change->changed->kind == BD_TARGET_PROCESS &&
	    (!has_scan || resync->last_failed)) {
		change->status = apply_pids(pipeline->context.capture);
		if (change->status)
			swap_lists(change);
	}
	capture_retarget(pipeline->context.capture, NULL, 0);
	waits_request_sweep(&pipeline->waits);
	return change->status;
}

static int run(struct pipeline *pipeline, struct target_request *change, struct bd_error *error)
{
	if (target_list_for_capture(&change->other, true, &change->wanted))
		return fail_no_memory(error);

	int status = pipeline_run(pipeline, step_targets, change);

	return status ? fail(error, status, "cannot %s: %s",
			     status == -E2BIG ? "follow so many targets" : "change the targets",
			     errno_text(status))
		      : 0;
}

int change_add_target(struct pipeline *pipeline, struct target_list *list,
		      const struct bd_target *given, struct bd_error *error)
{
	struct target target;
	CLEANUP(target_request_deinit)
	struct target_request change = {.list = list, .changed = &target, .adding = true};
	int status = target_find(given, &target, error);

	if (status)
		return status;
	if (target.kind == BD_TARGET_CGROUP)
		status = cgroup_check_sampled(target.cgroup.hierarchy, target.name, error);
	if (!status && (vec_append(&change.other.all, list->all.items, list->all.count) ||
			vec_push(&change.other.all, target)))
		status = fail_no_memory(error);
	status = status ?: run(pipeline, &change, error);
	if (status)
		free(target.name);
	return status;
}

int change_remove_target(struct pipeline *pipeline, struct target_list *list,
			 const struct bd_target *given, struct bd_error *error)
{
	CLEANUP(target_request_deinit) struct target_request change = {.list = list};

	/* A blocked thread would go on being counted, for as long as it stayed so. */
	if (pipeline->waits.enabled)
		return fail(error, -ENOTSUP,
			    "no target can be removed while off-CPU time is measured");
	vec_for_each(target, &list->all) {
		if (target_is(target, given))
			change.changed = target;
		else if (vec_push(&change.other.all, *target))
			return fail_no_memory(error);
	}
	if (!change.changed)
		return fail_no_such_target(error);

	int status = run(pipeline, &change, error);

	if (!status)
		target_list_remove(&change.other, given);
	return status;
}

struct rate_request {
	struct rate_change change;
	uint64_t value; /* for the kernel: a period or a frequency, as the event has */
};

static int step_rate(struct pipeline *pipeline, void *arg)
{
	const struct rate_request *asked = arg;
	const struct profile_info *info = &pipeline->context.profile->info;

	rates_forget(&pipeline->rates, window_start(&pipeline->window, info->start, info->end));
	return rates_change(&pipeline->rates, pipeline->context.capture, asked->change,
			    asked->value);
}

int change_frequency(struct pipeline *pipeline, const struct event_spec *spec, size_t event,
		     uint32_t frequency, struct bd_error *error)
{
	const struct perf_event_attr *attr = &spec->attr;

	if (spec->source != SOURCE_COUNTER || (!attr->freq && !spec->period_is_time))
		return fail(error, -ENOTSUP,
			    "the rate of %s is fixed: only a clock's, or that of a counter with a "
			    "frequency, can change",
			    spec->name);

	struct rate_request asked = {
		.change = {.before_ns =
				   attr->freq ? NS_PER_S / attr->sample_freq : attr->sample_period,
			   .after_ns = NS_PER_S / frequency,
			   .event = event},
		.value = attr->freq ? frequency : NS_PER_S / frequency,
	};
	int status = pipeline_run(pipeline, step_rate, &asked);

	if (status == -ENOTSUP)
		return fail(error, status, "the rate can change only with the BPF backend");
	return status ? fail(error, status, "cannot change the rate of %s: %s", spec->name,
			     errno_text(status))
		      : 0;
}
