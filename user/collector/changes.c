/* Changes a collector's targets, labels and rates. Each call blocks until the change has effect. */
#include "base/sized.h"
#include "capture/iterator.h"
#include "capture/process_scan.h"
#include "collector/collector.h"

#define fail_no_such_target(error) fail(error, -ENOENT, "no such target has been added")

/* The pipeline reads the list of targets, so it is changed on the pipeline's thread. */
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
		resync_scan_now(resync, change->began);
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

static int expect_changing(const struct bd_collector *collector, struct bd_error *error)
{
	if (collector->phase == PHASE_RUNNING && collector->inputs.plan.targets.changing)
		return 0;
	return fail(error, -EBUSY,
		    "targets are set before the start, or with `changing_targets` while it runs");
}

int bd_collector_add_target(struct bd_collector *collector, const struct bd_target *target,
			    struct bd_error *error)
{
	struct target_list *list = &collector->inputs.plan.target_list;
	struct bd_target given;
	struct target found;
	CLEANUP(target_request_deinit)
	struct target_request change = {.list = list, .changed = &found, .adding = true};
	int status = sized_read(&given, sizeof(given), target, error);

	if (status || collector->phase == PHASE_PLANNING)
		return status ?: plan_add_target(&collector->inputs.plan, &given, error);
	status = expect_changing(collector, error) ?: target_find(&given, &found, error);
	if (status)
		return status;
	if (found.kind == BD_TARGET_CGROUP)
		status = cgroup_check_sampled(found.cgroup.hierarchy, found.name, error);
	if (!status && (vec_append(&change.other.all, list->all.items, list->all.count) ||
			vec_push(&change.other.all, found)))
		status = fail_no_memory(error);
	status = status ?: run(collector->pipeline, &change, error);
	if (status)
		free(found.name);
	return status;
}

int bd_collector_remove_target(struct bd_collector *collector, const struct bd_target *target,
			       struct bd_error *error)
{
	struct target_list *list = &collector->inputs.plan.target_list;
	CLEANUP(target_request_deinit) struct target_request change = {.list = list};
	struct bd_target given;
	int status = sized_read(&given, sizeof(given), target, error);

	if (!status && collector->phase == PHASE_PLANNING)
		return target_list_remove(list, &given) ? 0 : fail_no_such_target(error);
	status = status ?: expect_changing(collector, error);
	if (status)
		return status;
	/* A blocked thread would go on being counted, for as long as it stayed so. */
	if (collector->pipeline->waits.enabled)
		return fail(error, -ENOTSUP,
			    "no target can be removed while off-CPU time is measured");
	vec_for_each(known, &list->all) {
		if (target_is(known, &given))
			change.changed = known;
		else if (vec_push(&change.other.all, *known))
			return fail_no_memory(error);
	}
	if (!change.changed)
		return fail_no_such_target(error);
	status = run(collector->pipeline, &change, error);
	if (!status)
		target_list_remove(&change.other, &given);
	return status;
}

int bd_collector_set_labels(struct bd_collector *collector, const struct bd_target *subject,
			    const char *labels, struct bd_error *error)
{
	struct bd_target ours;
	int status = sized_read(&ours, sizeof(ours), subject, error);

	if (!status && ours.kind == BD_TARGET_PROCESS && ours.pid > 0)
		status = target_find_pid(ours.pid, &ours.pid, error);
	/* Labels may still be taken off a process that has ended. */
	if (status && (status != -ESRCH || (labels && *labels)))
		return status;
	return labelling_set(&collector->inputs.labelling, &ours, labels, error);
}

struct rate_request {
	unsigned int event;
	uint32_t frequency;
};

static int step_rate(struct pipeline *pipeline, void *arg)
{
	const struct rate_request *asked = arg;
	const struct profile_info *info = &pipeline->context.profile->info;

	rates_forget(&pipeline->rates, window_start(&pipeline->window, info->start, info->end));
	return rates_change(&pipeline->rates, &pipeline->context, asked->event, asked->frequency);
}

int bd_collector_set_frequency(struct bd_collector *collector, unsigned int event,
			       uint32_t frequency, struct bd_error *error)
{
	const struct plan *plan = &collector->inputs.plan;

	if (collector->phase != PHASE_RUNNING)
		return fail(error, -EINVAL, "only a running collector's rate can be changed");
	if (collector->is_recording)
		return fail(error, -ENOTSUP, "a streamed recording has one rate: use snapshots");
	if (plan->options.sample_limit)
		return fail(error, -ENOTSUP, "samples that may be summed have one rate");
	if (event >= plan->events.count || plan->events.items[event].hidden)
		return fail(error, -ENOENT, "there is no event %u", event);
	if (!frequency)
		return fail(error, -ERANGE, "a frequency must be above 0");

	const struct event_spec *spec = &plan->events.items[event];
	int status = check_rate(frequency, error);

	if (status)
		return status;
	if (spec->source != SOURCE_COUNTER || (!spec->attr.freq && !spec->period_is_time))
		return fail(error, -ENOTSUP,
			    "the rate of %s is fixed: only a clock's, or that of a counter with a "
			    "frequency, can change",
			    spec->name);
	status = pipeline_run(collector->pipeline, step_rate,
			      &(struct rate_request){event, frequency});
	if (status == -ENOTSUP)
		return fail(error, status, "the rate can change only with the BPF backend");
	return status ? fail(error, status, "cannot change the rate of %s: %s", spec->name,
			     errno_text(status))
		      : 0;
}
