/* The public API's walk over a profile's samples, stacks and frames, and over a task's labels. */
#include "base/sized.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/labels.h"

int bd_profile_sample(const struct bd_profile *profile, size_t index, struct bd_sample *sample)
{
	if (index >= profile->samples.count)
		return -ENOENT;

	const struct profile_sample *row = &profile->samples.items[index];
	const struct bd_sample ours = {
		.time = row->time,
		.weight = row->weight,
		.amount = event_amount(&profile->events.items[row->event], row->weight),
		.count = sample_count(row),
		.stack = row->stack,
		.task = row->task,
		.event = row->event,
		.cpu = row->cpu,
	};

	return sized_write(sample, &ours, sizeof(ours));
}

int bd_profile_stack(const struct bd_profile *profile, size_t index, struct bd_stack *stack)
{
	if (index >= profile->stacks.count)
		return -ENOENT;

	const struct profile_stack *found = &profile->stacks.items[index];
	const struct bd_stack ours = {
		.locations = found->depth ? profile_stack_frames(profile, found) : NULL,
		.depth = found->depth,
		.cut = found->cut,
	};

	return sized_write(stack, &ours, sizeof(ours));
}

static struct profile_line line_from_innermost(const struct bd_profile *profile,
					       const struct profile_frame *frame, size_t index)
{
	return profile_frame_line(profile, frame, frame_function_count(frame) - 1 - index);
}

struct bd_frame profile_show_frame(const struct bd_profile *profile,
				   const struct profile_frame *frame, size_t index)
{
	static const enum bd_frame_kind kinds[] = {[FRAME_UNKNOWN] = BD_FRAME_UNKNOWN,
						   [FRAME_NATIVE] = BD_FRAME_NATIVE,
						   [FRAME_KERNEL] = BD_FRAME_KERNEL,
						   [FRAME_JIT] = BD_FRAME_JIT};
	const struct profile_line line = line_from_innermost(profile, frame, index);

	return (struct bd_frame){
		.kind = frame->kind < ARRAY_SIZE(kinds) ? kinds[frame->kind] : BD_FRAME_JIT,
		.name = profile_string(profile, line.name),
		.file = profile_string(profile, line.file),
		.module = profile_module_path(profile, frame->module),
		.line = line.line,
		.inlined = index + 1 < frame->line_count,
		.address = frame->address,
		.function_start = frame->function_start,
	};
}

int bd_profile_frame(const struct bd_profile *profile, size_t location, size_t index,
		     struct bd_frame_info *info)
{
	if (location >= profile->frames.count ||
	    index >= frame_function_count(&profile->frames.items[location]))
		return -ENOENT;

	const struct profile_frame *frame = &profile->frames.items[location];
	const struct bd_frame_info ours = {
		.frame = profile_show_frame(profile, frame, index),
		.system_name = profile_string(
			profile, line_from_innermost(profile, frame, index).system_name),
		.build_id = profile_string(profile, profile->modules.items[frame->module].build_id),
	};

	return sized_write(info, &ours, sizeof(ours));
}

int bd_task_label(const struct bd_task *task, size_t index, struct bd_label *label)
{
	static const enum bd_label_origin origins[] = {[LABEL_OF_HOST] = BD_LABEL_HOST,
						       [LABEL_OF_CONTAINER] = BD_LABEL_CONTAINER,
						       [LABEL_OF_PROGRAM] = BD_LABEL_PROGRAM};
	struct label_walk walk;
	struct bd_task given;

	if (sized_read(&given, sizeof(given), task, NULL))
		return -EINVAL;
	label_walk_texts(&walk, given.labels ?: "", given.image ?: "", given.program_labels ?: "");
	do {
		if (!label_walk_next(&walk))
			return -ENOENT;
	} while (index--);

	struct bd_label ours = {.origin = origins[walk.origin]};

	text_clean(ours.key, sizeof(ours.key), walk.key, strlen(walk.key));
	text_clean(ours.value, sizeof(ours.value), walk.value, strlen(walk.value));
	return sized_write(label, &ours, sizeof(ours));
}
