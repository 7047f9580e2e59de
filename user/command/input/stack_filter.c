#include "command/input/stack_filter.h"

#include "command/common/message.h"
#include "command/input/functions.h"

const struct cli_option stack_filter_options[] = {
	{"focus", 0, "FUNCTION", "only the stacks that pass through FUNCTION; may be repeated",
	 OPTION(text_list, struct stack_filter, focus)},
	{"hide", 0, "FUNCTION", "none of the stacks that pass through FUNCTION; may be repeated",
	 OPTION(text_list, struct stack_filter, hide)},
	{"fold-kernel", 0, NULL, "count time in the kernel as that of the function that called it",
	 OPTION(flag, struct stack_filter, fold_kernel)},
	{0},
};

void stack_filter_deinit(struct stack_filter *filter)
{
	option_list_free(filter->focus);
	option_list_free(filter->hide);
}

/* For each input, its frame names and those that the options mean. */
struct choices {
	struct frame_names names[STACK_FILTER_INPUTS_MAX];
	bool *focused[STACK_FILTER_INPUTS_MAX], *hidden[STACK_FILTER_INPUTS_MAX];
};

static void choices_deinit(struct choices *choices)
{
	for (size_t i = 0; i < STACK_FILTER_INPUTS_MAX; i++) {
		frame_names_deinit(&choices->names[i]);
		free(choices->focused[i]);
		free(choices->hidden[i]);
	}
}

enum {
	IS_FOCUSED = 1 << 0,
	IS_HIDDEN = 1 << 1,
};

static uint8_t marks_of(const struct choices *choices, size_t input, struct frame_name_span span)
{
	uint8_t marks = 0;

	for (size_t i = 0; i < span.count; i++)
		marks |= (choices->focused[input][span.items[i]] ? IS_FOCUSED : 0) |
			 (choices->hidden[input][span.items[i]] ? IS_HIDDEN : 0);
	return marks;
}

struct sieve {
	const struct choices *choices;
	size_t input;
	const uint8_t *of_stack;
	uint8_t wanted;
};

static bool passes(const struct bd_profile *profile, const struct profile_sample *sample,
		   void *context)
{
	const struct sieve *sieve = context;
	struct frame_name_span roots =
		frame_names_of_task(&sieve->choices->names[sieve->input], sample->task);

	(void)profile;
	return (sieve->of_stack[sample->stack] | marks_of(sieve->choices, sieve->input, roots)) ==
	       sieve->wanted;
}

/* NULL without memory. */
static struct bd_profile *select_stacks(const struct choices *choices, size_t input, bool focuses)
{
	const struct frame_names *names = &choices->names[input];
	const struct bd_profile *profile = names->profile;
	AUTO_FREE uint8_t *of_stack = calloc(profile->stacks.count + 1, sizeof(*of_stack));

	if (!of_stack)
		return NULL;
	for (size_t i = 0; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = &profile->stacks.items[i];
		const uint32_t *frames = profile_stack_frames(profile, stack);

		for (size_t j = 0; j < stack->depth; j++)
			of_stack[i] |=
				marks_of(choices, input, frame_names_of_frame(names, frames[j]));
	}
	return profile_select(profile, passes,
			      &(struct sieve){choices, input, of_stack, focuses ? IS_FOCUSED : 0});
}

static int select_all(const struct stack_filter *filter, struct input *const *inputs, size_t count,
		      struct bd_error *error)
{
	CLEANUP(choices_deinit) struct choices choices = {0};
	bool any_left = false;
	int err = 0;

	for (size_t i = 0; i < count; i++) {
		if (inputs[i]->profile->aux.present)
			return fail(error, -EINVAL,
				    "%s has hardware trace, which cannot be selected by function: "
				    "save its stacks with -o FILE.pb.gz first",
				    inputs[i]->name);
		if (frame_names_init(&choices.names[i], inputs[i]->profile, BD_GROUP_THREAD_NAME,
				     false) ||
		    !(choices.focused[i] = calloc(choices.names[i].all.count, sizeof(bool))) ||
		    !(choices.hidden[i] = calloc(choices.names[i].all.count, sizeof(bool))))
			return fail_no_memory(error);
	}
	option_list_for_each(wanted, filter->focus)
		err = err
			      ?: choose_functions(choices.names, count, *wanted, choices.focused,
						  error);
	option_list_for_each(wanted, filter->hide)
		err = err ?: choose_functions(choices.names, count, *wanted, choices.hidden, error);
	for (size_t i = 0; i < count && !err; i++) {
		struct bd_profile *selected = select_stacks(&choices, i, filter->focus);

		if (!selected)
			return fail_no_memory(error);
		bd_profile_destroy(inputs[i]->profile);
		inputs[i]->profile = selected;
		inputs[i]->filtered = selected->info.some_tasks_only = true;
		any_left |= selected->samples.count;
	}
	return err || any_left ? err : fail(error, -ENODATA, "--hide leaves no sample");
}

/* The marks of a wait stay, though they are filed under the kernel. Returns 0 or -ENOMEM. */
static int fold_kernel(struct input *input)
{
	struct bd_profile *profile = input->profile;
	const size_t stack_count = profile->stacks.count;
	AUTO_FREE uint32_t *folded = calloc(stack_count + 1, sizeof(*folded));
	AUTO_VEC VEC(uint32_t) kept = {0};

	for (size_t i = 0; folded && i < stack_count; i++) {
		const struct profile_stack stack = profile->stacks.items[i];

		kept.count = 0;
		if (vec_reserve(&kept, stack.depth))
			return -ENOMEM;
		for (size_t j = 0; j < stack.depth; j++) {
			const struct profile_frame *frame = profile_stack_frame(profile, &stack, j);

			if (frame->kind != FRAME_KERNEL ||
			    role_of_function(profile, frame, 0) != ROLE_KERNEL)
				kept.items[kept.count++] = profile_stack_frames(profile, &stack)[j];
		}

		int index = profile_intern_stack(profile, kept.items, kept.count, stack.cut);

		if (index < 0)
			return index;
		folded[i] = index;
	}
	if (!folded)
		return -ENOMEM;
	vec_for_each(sample, &profile->samples)
		sample->stack = folded[sample->stack];
	input->profile = profile_select(profile, NULL, NULL);
	bd_profile_destroy(profile);
	return input->profile ? 0 : -ENOMEM;
}

int stack_filter_apply(const struct stack_filter *filter, struct input *const *inputs, size_t count)
{
	struct bd_error error;

	if ((filter->focus || filter->hide) && select_all(filter, inputs, count, &error))
		return failure(&error);
	for (size_t i = 0; i < count && filter->fold_kernel; i++) {
		if (fold_kernel(inputs[i]))
			return failure_no_memory();
	}
	return STATUS_OK;
}
