/* Copying some of a profile's samples, with just the table entries that they use. */
#include "profile/selection.h"

#include "base/util.h"

/* So many modules stand in for one whose frames have other names. Further ones are one a frame. */
#define NUMBERED_VARIANTS 16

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
		if (selection->shares_builds && module.build_id)
			module.identity = 0;
		selection->modules[index] =
			checked(selection, profile_intern_module(selection->to, &module));
	}
	return selection->modules[index];
}

/* `frame` has its lines in `to` already. Returns its index, or -EEXIST if its place is taken. */
static int place_frame(struct bd_profile *to, const struct profile_frame *frame)
{
	const struct profile_line *lines = to->lines.items;
	size_t count = to->frames.count;
	int at = profile_intern_frame(to, frame);

	if (at < 0)
		return at;

	struct profile_frame *known = &to->frames.items[at];

	if ((size_t)at == count) {
		*known = *frame;
		return at;
	}
	if (known->line_count != frame->line_count ||
	    (frame->line_count && memcmp(lines + known->first_line, lines + frame->first_line,
					 frame->line_count * sizeof(*lines)) != 0))
		return -EEXIST;
	to->lines.count = frame->first_line;
	return at;
}

/*
 * In another run, an address may have held other code, as after a JIT's restart or a reboot. Such
 * a frame goes into a module that differs from its own only in identity.
 */
static int place_variant(struct bd_profile *to, struct profile_frame frame)
{
	struct profile_module module = to->modules.items[frame.module];
	int at = -EEXIST;

	for (uint64_t variant = 1; at == -EEXIST; variant++) {
		module.identity = hash_pair(module.identity, variant);
		if (variant > NUMBERED_VARIANTS && frame.line_count)
			module.identity += hash_bytes(to->lines.items + frame.first_line,
						      frame.line_count * sizeof(*to->lines.items));
		at = profile_intern_module(to, &module);
		frame.module = MAX(at, 0);
		at = at < 0 ? at : place_frame(to, &frame);
	}
	return at;
}

int profile_place_frame(struct bd_profile *profile, const struct profile_frame *frame)
{
	int at = profile->lines.count > UINT32_MAX ? -ENOMEM : place_frame(profile, frame);

	return at == -EEXIST ? place_variant(profile, *frame) : at;
}

uint32_t selection_frame(struct selection *selection, uint32_t index)
{
	struct bd_profile *to = selection->to;

	if (!index || selection->frames[index])
		return selection->frames[index];

	struct profile_frame frame = selection->from->frames.items[index];
	size_t first_line = to->lines.count;

	frame.module = copy_module(selection, frame.module);
	for (size_t i = 0; i < frame.line_count; i++) {
		struct profile_line line = selection->from->lines.items[frame.first_line + i];

		selection_string(selection, &line.name);
		selection_string(selection, &line.system_name);
		selection_string(selection, &line.file);
		checked(selection, vec_push(&to->lines, line));
	}
	frame.first_line = first_line;
	frame.line_count = to->lines.count - first_line;
	return selection->frames[index] = checked(selection, profile_place_frame(to, &frame));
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
		selection_string(selection, &task.image);
		selection_string(selection, &task.program_labels);
		if (selection->adapt_task)
			checked(selection, selection->adapt_task(&task, selection->context));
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
	checked(selection, vec_append(&to->coverage, from->coverage.items, from->coverage.count));
}

static int compare_times(const void *left, const void *right)
{
	const struct profile_sample *a = left, *b = right;

	return COMPARE(a->time, b->time);
}

void profile_sort_samples(struct bd_profile *profile)
{
	for (size_t i = 1; i < profile->samples.count; i++) {
		if (profile->samples.items[i].time < profile->samples.items[i - 1].time)
			return vec_sort(&profile->samples, compare_times);
	}
}

static void copy_samples(struct selection *selection, sample_filter_fn *keep, void *context)
{
	vec_for_each(sample, &selection->from->samples) {
		struct profile_sample copy = *sample;

		if (keep && !keep(selection->from, sample, context))
			continue;
		copy.stack = selection_stack(selection, sample->stack);
		copy.task = selection_task(selection, sample->task);
		checked(selection, vec_push(&selection->to->samples, copy));
		if (selection->failed)
			return;
	}
	profile_sort_samples(selection->to);
}

static void copy_blocks(struct selection *selection, sample_filter_fn *keep, void *context)
{
	const struct bd_profile *from = selection->from;

	for (size_t i = 0; i < from->blocks.count && !selection->failed; i++) {
		struct profile_block copy = from->blocks.items[i];

		if (keep && !keep(from, &copy.sample, context))
			continue;
		copy.sample.stack = selection_stack(selection, copy.sample.stack);
		copy.sample.task = selection_task(selection, copy.sample.task);
		if (!checked(selection, vec_push(&selection->to->blocks, copy)) &&
		    !selection->failed)
			selection->blocks[i] = selection->to->blocks.count;
	}
}

bool selection_open(struct selection *selection, const struct bd_profile *from,
		    struct bd_profile *to)
{
	size_t entries = strings_count(&from->strings) + from->modules.count + from->frames.count +
			 from->stacks.count + from->tasks.count + from->blocks.count;

	*selection = (struct selection){
		.from = from, .to = to, .strings = calloc(entries, sizeof(uint32_t))};
	selection->failed = !selection->strings || !to;
	if (selection->failed)
		return false;
	selection->modules = selection->strings + strings_count(&from->strings);
	selection->frames = selection->modules + from->modules.count;
	selection->stacks = selection->frames + from->frames.count;
	selection->tasks = selection->stacks + from->stacks.count;
	selection->blocks = selection->tasks + from->tasks.count;
	return true;
}

bool selection_close(struct selection *selection)
{
	free(selection->strings);
	vec_free(&selection->scratch);
	return !selection->failed;
}

bool selection_begin(struct selection *selection, const struct bd_profile *profile,
		     sample_filter_fn *keep, void *context)
{
	if (!selection_open(selection, profile, profile_create()))
		return false;
	copy_description(selection);
	copy_samples(selection, keep, context);
	copy_blocks(selection, keep, context);
	selection_copy_aux(selection, keep, context);
	return !selection->failed;
}

struct bd_profile *selection_end(struct selection *selection)
{
	if (!selection_close(selection))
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
