/* Keeping the samples of some time, processes, containers, labels or event. */
#include <fnmatch.h>
#include <stdio.h>

#include "base/error.h"
#include "base/sized.h"
#include "container/names.h"
#include "profile/coverage.h"
#include "profile/heap.h"
#include "profile/idle.h"
#include "profile/labels.h"

#define LEFT_OUT UINT32_MAX

/* A filter, resolved against one profile. */
struct resolved_filter {
	struct bd_filter filter;
	VEC(int) pids; /* of the filter, with each thread's id replaced by its process's */
	bool *task_passes;
	uint32_t *new_event; /* its index among those that pass, or LEFT_OUT */
};

static void resolved_filter_deinit(struct resolved_filter *resolved)
{
	vec_free(&resolved->pids);
	free(resolved->task_passes);
	free(resolved->new_event);
}

/* A name such as "[pool]" is not a glob that matches itself. */
static bool glob_matches(const char *glob, const char *name)
{
	return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

/* The length of the first "key=glob". A comma ends it only if another key follows. */
static size_t condition_length(const char *text)
{
	const char *end = strchrnul(text, ',');

	while (*end && end[1 + strcspn(end + 1, ",=")] != '=')
		end = strchrnul(end + 1, ',');
	return end - text;
}

static bool has_labels(const struct bd_profile *profile, const struct profile_task *task,
		       const char *wanted)
{
	while (*wanted) {
		size_t length = condition_length(wanted);
		struct label_walk walk;
		char key[STRING_MAX];

		snprintf(key, sizeof(key), "%.*s", (int)length, wanted);
		wanted += length + (wanted[length] == ',');

		char *glob = strchrnul(key, '=');

		if (*glob)
			*glob++ = '\0';

		const char *value = label_find(&walk, profile, task, key);

		if (!value || !glob_matches(glob, value))
			return false;
	}
	return true;
}

static bool has_any_labels(const struct bd_profile *profile, const struct profile_task *task,
			   const struct bd_filter *filter)
{
	const char *const *list = filter->label_sets;

	for (const char *const *item = list; item && *item; item++) {
		if (has_labels(profile, task, *item))
			return true;
	}
	return filter->labels ? has_labels(profile, task, filter->labels) : !list || !*list;
}

int label_filter_check(const char *text, struct bd_error *error)
{
	for (const char *at = text; *at; at += *at == ',') {
		size_t key = strcspn(at, ",=");

		if (!key || at[key] != '=')
			return fail(error, -EINVAL,
				    "'%.100s' is no list of labels: write key=glob,key=glob", text);
		at += condition_length(at);
	}
	return 0;
}

/* Whether `pattern` chooses what has these two names. */
typedef bool matches_fn(const char *pattern, const char *first, const char *second);

static bool either_matches(const char *glob, const char *first, const char *second)
{
	return glob_matches(glob, first) || glob_matches(glob, second);
}

/* A filter has a field for one value and a list for more. With no value, everything passes. */
static bool any_matches(matches_fn *matches, const char *value, const char *const *list,
			const char *first, const char *second)
{
	for (const char *const *item = list; item && *item; item++) {
		if (matches(*item, first, second))
			return true;
	}
	return value ? matches(value, first, second) : !list || !*list;
}

static bool task_passes(const struct bd_profile *profile, const struct profile_task *task,
			const struct bd_filter *filter)
{
	const int *pid = filter->pids;

	while (pid && *pid && (uint32_t)*pid != task->pid)
		pid++;
	if (pid && !*pid)
		return false;
	return has_any_labels(profile, task, filter) &&
	       any_matches(either_matches, filter->comm, filter->comms,
			   profile_string(profile, task->comm),
			   profile_string(profile, task->process_name)) &&
	       any_matches(container_matches, filter->container, filter->containers,
			   profile_string(profile, task->container_id),
			   profile_string(profile, task->container_name)) &&
	       any_matches(pod_matches, filter->pod, filter->pods,
			   profile_string(profile, task->pod_namespace),
			   profile_string(profile, task->pod));
}

/* As for a target, a thread's id stands for its process, unless a process had that id too. */
static int process_of(const struct bd_profile *profile, int id)
{
	int process = id;

	vec_for_each(task, &profile->tasks) {
		if (task->pid == (uint32_t)id)
			return id;
		if (task->tid == (uint32_t)id && task->pid)
			process = (int)task->pid;
	}
	return process;
}

static int resolve_threads(struct resolved_filter *resolved, const struct bd_profile *profile)
{
	if (!resolved->filter.pids)
		return 0;
	for (const int *id = resolved->filter.pids; *id; id++)
		if (vec_push(&resolved->pids, process_of(profile, *id)))
			return -ENOMEM;
	if (vec_push(&resolved->pids, 0))
		return -ENOMEM;
	resolved->filter.pids = resolved->pids.items;
	return 0;
}

static int filter_threads(struct resolved_filter *resolved, const struct bd_profile *profile)
{
	const struct bd_filter *filter = &resolved->filter;

	if (!filter->threads || !*filter->threads)
		return 0;

	AUTO_FREE bool *idle = profile_idle_tasks(profile, filter->from, filter->to);

	for (size_t i = 0; idle && i < profile->tasks.count; i++)
		resolved->task_passes[i] &= any_matches(either_matches, NULL, filter->threads,
							idle[i] ? "idle" : "active", "");
	return idle ? 0 : -ENOMEM;
}

static bool sample_passes(const struct bd_profile *profile, const struct profile_sample *sample,
			  void *context)
{
	const struct resolved_filter *resolved = context;

	(void)profile;
	return sample->time >= resolved->filter.from &&
	       (!resolved->filter.to || sample->time < resolved->filter.to) &&
	       resolved->task_passes[sample->task] &&
	       resolved->new_event[sample->event] != LEFT_OUT;
}

/* Outputs name the event at each root when there are several, so the others must go. */
static void narrow_events(struct bd_profile *profile, const struct resolved_filter *resolved)
{
	size_t kept = 0;

	for (size_t i = 0; i < profile->events.count; i++) {
		if (resolved->new_event[i] != LEFT_OUT)
			profile->events.items[kept++] = profile->events.items[i];
	}
	profile->events.count = kept;
	vec_for_each(sample, &profile->samples)
		sample->event = resolved->new_event[sample->event];
	vec_for_each(block, &profile->blocks)
		block->sample.event = resolved->new_event[block->sample.event];
	if (profile->aux.present && resolved->new_event[profile->aux.event] != LEFT_OUT)
		profile->aux.event = resolved->new_event[profile->aux.event];
	else
		profile_aux_deinit(&profile->aux);
}

/* A loss belongs to no task, so any that overlaps the span may have been of those kept. */
static void narrow_losses(struct bd_profile *profile, const struct resolved_filter *resolved)
{
	const struct bd_filter *filter = &resolved->filter;
	size_t kept = 0;

	vec_for_each(loss, &profile->losses) {
		uint32_t event = loss->kind == LOSS_METADATA ? 0 : resolved->new_event[loss->event];

		if (event == LEFT_OUT || loss->end < filter->from ||
		    (filter->to && loss->start >= filter->to))
			continue;
		loss->event = event;
		loss->start = MAX(loss->start, filter->from);
		loss->end = filter->to ? MIN(loss->end, filter->to) : loss->end;
		profile->losses.items[kept++] = *loss;
	}
	profile->losses.count = kept;
}

static void narrow_span(struct profile_info *info, const struct bd_filter *filter)
{
	uint64_t start = MAX(info->start, MIN(filter->from, info->end));

	if (info->wall_start)
		info->wall_start += start - info->start;
	info->start = start;
	/* A part of a command's run is a span of time. */
	if (filter->to && filter->to < info->end)
		info->ending = BD_ENDING_CLOCK;
	if (filter->to)
		info->end = MAX(start, MIN(info->end, filter->to));
	if (filter->from || filter->to)
		info->unheld_ns = 0;
}

int bd_profile_filter(const struct bd_profile *profile, const struct bd_filter *filter,
		      struct bd_profile **filtered, struct bd_error *error)
{
	CLEANUP(resolved_filter_deinit) struct resolved_filter resolved = {0};
	int err = sized_read(&resolved.filter, sizeof(resolved.filter), filter, error);
	uint32_t events = 0;

	*filtered = NULL;
	if (err)
		return err;
	filter = &resolved.filter;
	if ((filter->from || filter->to) && !profile->info.start)
		return fail(error, -EINVAL, "the samples have no times to filter by");
	if (filter->to && filter->to < filter->from)
		return fail(error, -EINVAL, "the span to keep ends before it starts");
	err = label_filter_check(filter->labels ?: "", error);
	for (const char *const *item = filter->label_sets; item && *item && !err; item++)
		err = label_filter_check(*item, error);
	for (const char *const *item = filter->threads; item && *item && !err; item++)
		err = thread_filter_check(*item, error);
	if (err)
		return err;

	profile_widen_span(profile, &resolved.filter.from, &resolved.filter.to);
	resolved.task_passes = calloc(profile->tasks.count + 1, sizeof(*resolved.task_passes));
	resolved.new_event = calloc(profile->events.count + 1, sizeof(*resolved.new_event));
	if (!resolved.task_passes || !resolved.new_event || resolve_threads(&resolved, profile))
		return fail_no_memory(error);
	for (size_t i = 0; i < profile->tasks.count; i++)
		resolved.task_passes[i] = task_passes(profile, &profile->tasks.items[i], filter);
	if (filter_threads(&resolved, profile))
		return fail_no_memory(error);
	for (size_t i = 0; i < profile->events.count; i++) {
		const char *name = profile_string(profile, profile->events.items[i].name);
		bool passes =
			any_matches(either_matches, filter->event, filter->events, name, name);

		resolved.new_event[i] = passes ? events++ : LEFT_OUT;
	}

	*filtered = profile_select(profile, sample_passes, &resolved);
	if (*filtered && filter->to && profile_settle_heap(*filtered, filter->to - 1))
		bd_profile_destroy(TAKE(*filtered));
	if (!*filtered)
		return fail_no_memory(error);
	narrow_events(*filtered, &resolved);
	narrow_losses(*filtered, &resolved);
	narrow_span(&(*filtered)->info, filter);
	coverage_clip(&(*filtered)->coverage, (*filtered)->info.start, (*filtered)->info.end);
	vec_for_each(sample, &profile->samples)
		(*filtered)->info.some_tasks_only |= !resolved.task_passes[sample->task];
	return 0;
}
