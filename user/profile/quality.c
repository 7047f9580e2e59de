/* How whole and how well named a profile's stacks are. */
#include "base/sized.h"
#include "base/util.h"
#include "profile/profile.h"

static const struct {
	const char *name, *description;
} cuts[] = {
	[BD_CUT_NONE] = {"whole", "whole"},
	[BD_CUT_STACK_LIMIT] = {"stack_limit", "deeper than the stack limit"},
	[BD_CUT_UNREADABLE] = {"unreadable_stack", "part of the stack could not be read"},
	[BD_CUT_NO_MAPPING] = {"no_mapping", "an address in no known mapping"},
	[BD_CUT_LOST_METADATA] = {"lost_metadata", "the process's mappings were not known yet"},
	[BD_CUT_NO_FILE] = {"no_file", "a mapped file could not be read"},
	[BD_CUT_SLOW_FILE] = {"slow_file", "a mapped file was too slow to read"},
	[BD_CUT_NO_UNWIND_INFO] = {"no_unwind_info",
				   "code without unwind tables or frame pointers"},
	[BD_CUT_BAD_UNWIND_INFO] = {"bad_unwind_info", "unwind tables that led nowhere"},
	[BD_CUT_FOREIGN_ABI] = {"foreign_abi", "a 32-bit process"},
	[BD_CUT_UNSPECIFIED] = {"unspecified", "no cause was recorded"},
	[BD_CUT_INTERPRETER] =
		{"interpreter",
		 "an interpreter's stack that is too deep, broken, or cannot be placed"},
	[BD_CUT_HARDWARE] = {"hardware", "hardware trace holds no callers"},
	[BD_CUT_GENERATED] = {"generated_code", "generated code without frame pointers"},
	[BD_CUT_CONTINUATION] =
		{"continuation",
		 "a virtual thread or an Erlang process whose outer frames are on the heap"},
};

const char *bd_cut_name(enum bd_cut cut)
{
	return (size_t)cut < ARRAY_SIZE(cuts) ? cuts[cut].name : NULL;
}

const char *bd_cut_description(enum bd_cut cut)
{
	return (size_t)cut < ARRAY_SIZE(cuts) ? cuts[cut].description : NULL;
}

void profile_count_stack(const struct bd_profile *profile, const struct profile_stack *stack,
			 uint64_t samples, struct bd_quality *quality)
{

	quality->samples += samples;
	quality->stacks[stack->cut] += samples;
	for (size_t i = 0; i < stack->depth; i++) {
		const struct profile_frame *frame = profile_stack_frame(profile, stack, i);

		if (frame->line_count)
			quality->frames_named += samples;
		else if (frame->kind == FRAME_UNKNOWN)
			quality->frames_unmapped += samples;
		else
			quality->frames_unnamed += samples;
		if (!frame->line_count && frame->kind == FRAME_JIT)
			quality->frames_generated += samples;
	}
}

int bd_profile_quality(const struct bd_profile *profile, struct bd_quality *quality)
{
	AUTO_FREE uint64_t *uses = calloc(profile->stacks.count + 1, sizeof(*uses));
	struct bd_quality counted = {0};

	if (!uses)
		return -ENOMEM;
	vec_for_each(sample, &profile->samples)
		uses[sample->stack] += sample_count(sample);
	for (size_t i = 0; i < profile->stacks.count; i++)
		profile_count_stack(profile, &profile->stacks.items[i], uses[i], &counted);
	return sized_write(quality, &counted, sizeof(counted));
}
