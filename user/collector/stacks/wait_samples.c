#include "collector/stacks/wait_samples.h"

#include "collector/stacks/kernel_frames.h"
#include "profile/wait_stack.h"

/* The frame after the waiter's own says what kind of wait it is. */
static int state_frame(struct bd_profile *profile, enum wait_state state)
{
	static const char *const names[] = {
		[WAIT_SLEEP] = MARK_SLEEP, [WAIT_IO] = MARK_IO, [WAIT_RUNNABLE] = MARK_RUNNABLE};
	const struct kernel_symbol symbol = {
		.module = "[waits]", .build_id = "", .address = state, .function_start = state};

	return kernel_frame_intern(profile, &symbol, &(struct source_line){.name = names[state]});
}

static int add_frame(struct wait_samples *samples, int frame)
{
	return frame < 0 ? frame : vec_push(&samples->scratch, (uint32_t)frame);
}

static int add_stack(struct wait_samples *samples, int index)
{
	const struct bd_profile *profile = samples->context->profile;

	if (index < 0)
		return 0;

	const struct profile_stack *stack = &profile->stacks.items[index];

	return vec_append(&samples->scratch, profile_stack_frames(profile, stack), stack->depth);
}

static int join(struct wait_samples *samples, const struct wait_place *place,
		struct wait_cause cause)
{
	struct bd_profile *profile = samples->context->profile;

	samples->scratch.count = 0;
	if (add_stack(samples, cause.holder) ||
	    (cause.handed_on && add_frame(samples, profile_intern_mark(profile, MARK_HANDED_ON))) ||
	    add_stack(samples, cause.waker) ||
	    add_frame(samples, state_frame(profile, place->state)) ||
	    add_stack(samples, (int)place->stack))
		return -ENOMEM;
	return profile_intern_stack(profile, samples->scratch.items, samples->scratch.count,
				    profile->stacks.items[place->stack].cut);
}

void wait_samples_add(struct wait_samples *samples, const struct wait_place *place,
		      struct wait_cause cause, uint64_t time, uint64_t length)
{
	struct bd_profile *profile = samples->context->profile;
	uint64_t unit_ns = event_scale(&profile->events.items[samples->event]);

	samples->remainder_ns += length;

	struct profile_sample sample = {
		.time = time,
		.weight = samples->remainder_ns / unit_ns,
		.task = place->task,
		.event = samples->event,
		.cpu = place->cpu,
	};

	samples->remainder_ns %= unit_ns;
	if (!sample.weight)
		return;

	int stack = join(samples, place, cause);

	sample.stack = stack;
	if (context_check(samples->context,
			  stack < 0 ? stack : vec_push(&profile->samples, sample)))
		samples->unkept_ns += sample.weight * unit_ns;
}

void wait_samples_deinit(struct wait_samples *samples)
{
	vec_free(&samples->scratch);
}
