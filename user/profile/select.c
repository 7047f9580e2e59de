/* Copying some of a profile's samples, with just the table entries that they use. */
#include "profile/selection.h"

#include "base/util.h"

static uint32_t checked(struct selection *selection, int index)
{
	selection->failed |= index < 0;
	return MAX(index, 0);
}

void selection_string(struct selection *selection, string_id *id)
{
	uint32_t *known = &selection->strings[*id];

	if (*id && !*known)
		*known = checked(selection, strings_intern(&selection->to->strings,
							   profile_string(selection->from, *id)));
	*id = *known;
}

static uint32_t copy_module(struct selection *selection, uint32_t index)
{
	if (index && !selection->modules[index]) {
		struct profile_module module = selection->from->modules.items[index];

		selection_string(selection, &module.path);
		selection_string(selection, &module.build_id);
		selection->modules[index] =
			checked(selection, profile_intern_module(selection->to, &module));
	}
	return selection->modules[index];
}

uint32_t selection_frame(struct selection *selection, uint32_t index)
{
	struct bd_profile *to = selection->to;
	struct profile_frame frame;
	size_t first_line = to->lines.count;
	uint32_t copy;

	if (!index || selection->frames[index])
		return selection->frames[index];
	frame = selection->from->frames.items[index];
	frame.module = copy_module(selection, frame.module);
	copy = checked(selection, profile_intern_frame(to, &frame));
	for (size_t i = 0; i < frame.line_count; i++) {
		struct profile_line line = selection->from->lines.items[frame.first_line + i];

		selection_string(selection, &line.name);
		selection_string(selection, &line.system_name);
		selection_string(selection, &line.file);
		checked(selection, vec_push(&to->lines, line));
	}
	to->frames.items[copy].first_line = first_line;
	to->frames.items[copy].line_count = frame.line_count;
	return selection->frames[index] = copy;
}

uint32_t selection_stack(struct selection *selection, uint32_t index)
{
	const struct profile_stack *stack = &selection->from->stacks.items[index];

	if (!selection->stacks[index]) {
		const uint32_t *frames = profile_stack_frames(selection->from, stack);
		int copy = vec_reserve(&selection->scratch, stack->depth);

		if (!copy) {
			for (size_t i = 0; i < stack->depth; i++)
				selection->scratch.items[i] = selection_frame(selection, frames[i]);
			copy = profile_intern_stack(selection->to, selection->scratch.items,
						    stack->depth, stack->cut);
		}
		selection->stacks[index] = checked(selection, copy) + 1;
	}
	return selection->stacks[index] - 1;
}

uint32_t selection_task(struct selection *selection, uint32_t index)
{
	if (!selection->tasks[index]) {
		struct profile_task task = selection->from->tasks.items[index];

		selection_string(selection, &task.comm);
		selection_string(selection, &task.process_name);
		selection_string(selection, &task.cgroup);
		selection_string(selection, &task.container_id);
		selection_string(selection, &task.container_name);
		selection_string(selection, &task.pod);
		selection_string(selection, &task.pod_namespace);
		selection_string(selection, &task.labels);
		selection->tasks[index] =
			checked(selection, profile_intern_task(selection->to, &task)) + 1;
	}
	return selection->tasks[index] - 1;
}

static void copy_description(struct selection *selection)
{
	const struct bd_profile *from = selection->from;
	struct bd_profile *to = selection->to;

	to->info = from->info;
	selection_string(selection, &to->info.host);
	selection_string(selection, &to->info.kernel_release);
	selection_string(selection, &to->info.architecture);
	checked(selection, vec_append(&to->events, from->events.items, from->events.count));
	vec_for_each(event, &to->events)
		selection_string(selection, &event->name);
	checked(selection, vec_append(&to->losses, from->losses.items, from->losses.count));
	checked(selection, vec_append(&to->unseen, from->unseen.items, from->unseen.count));
}

static int compare_times(const void *left, const void *right)
{
	const struct profile_sample *a = left, *b = right;

	return COMPARE(a->time, b->time);
}

static void copy_samples(struct selection *selection, sample_filter_fn *keep, void *context)
{
	uint64_t newest = 0;
	bool sorted = true;

	vec_for_each(sample, &selection->from->samples) {
		struct profile_sample copy = *sample;

		if (keep && !keep(selection->from, sample, context))
			continue;
		copy.stack = selection_stack(selection, sample->stack);
		copy.task = selection_task(selection, sample->task);
		checked(selection, vec_push(&selection->to->samples, copy));
		if (selection->failed)
			return;
		sorted &= copy.time >= newest;
		newest = copy.time;
	}
	if (!sorted)
		vec_sort(&selection->to->samples, compare_times);
}

bool selection_begin(struct selection *selection, const struct bd_profile *profile,
		     sample_filter_fn *keep, void *context)
{
	size_t entries = strings_count(&profile->strings) + profile->modules.count +
			 profile->frames.count + profile->stacks.count + profile->tasks.count;

	*selection = (struct selection){.from = profile,
					.to = profile_create(),
					.strings = calloc(entries, sizeof(uint32_t))};
	selection->failed = !selection->strings || !selection->to;
	if (selection->failed)
		return false;
	selection->modules = selection->strings + strings_count(&profile->strings);
	selection->frames = selection->modules + profile->modules.count;
	selection->stacks = selection->frames + profile->frames.count;
	selection->tasks = selection->stacks + profile->stacks.count;
	copy_description(selection);
	copy_samples(selection, keep, context);
	selection_copy_aux(selection, keep, context);
	return !selection->failed;
}

struct bd_profile *selection_end(struct selection *selection)
{
	free(selection->strings);
	vec_free(&selection->scratch);
	if (selection->failed)
		bd_profile_destroy(TAKE(selection->to));
	return selection->to;
}

struct bd_profile *profile_select(const struct bd_profile *profile, sample_filter_fn *keep,
				  void *context)
{
	struct selection selection;

	selection_begin(&selection, profile, keep, context);
	return selection_end(&selection);
}

void profile_drop_losses(struct bd_profile *profile, uint64_t before)
{
	size_t kept = 0;

	vec_for_each(loss, &profile->losses) {
		if (loss->end >= before && loss->event < MAX(profile->events.count, 1))
			profile->losses.items[kept++] = *loss;
	}
	profile->losses.count = kept;

	kept = 0;
	vec_for_each(reading, &profile->unseen) {
		if (reading->time <= before)
			kept = 0;
		profile->unseen.items[kept++] = *reading;
	}
	profile->unseen.count = kept;
}
