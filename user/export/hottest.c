/* The functions in which most samples were taken. */
#include "base/util.h"
#include "export/labels.h"

struct tally {
	uint64_t self, total;
	label_id label;
	uint32_t last_stack_plus_one; /* so that recursion counts once */
};

static int compare_tallies(const void *left, const void *right, void *labels)
{
	const struct tally *a = left, *b = right;

	if (a->self != b->self)
		return COMPARE(b->self, a->self);
	if (a->total != b->total)
		return COMPARE(b->total, a->total);
	return strcmp(label_name(labels, a->label), label_name(labels, b->label));
}

/* Every wait ends in the scheduler, and every hit of a tracepoint in the same function. */
static bool kernel_tells_nothing(const struct labels *labels, const struct profile_event *event,
				 const uint64_t *stack_weights)
{
	const struct bd_profile *profile = labels->profile;
	label_id only = labels->truncated;

	if (event->unit == UNIT_MICROSECONDS || event->period_is_time)
		return event->unit == UNIT_MICROSECONDS;
	for (size_t i = 0; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = &profile->stacks.items[i];

		if (!stack_weights[i] || !stack->depth)
			continue;

		label_id label = labels_leaf(labels, i, false);

		if (only != labels->truncated && label != only)
			return false;
		only = label;
	}
	return event->period;
}

static void tally_stack(const struct labels *labels, uint32_t index, uint64_t weight, bool by_user,
			struct tally *tallies)
{
	const struct profile_stack *stack = &labels->profile->stacks.items[index];
	const uint32_t *frames = profile_stack_frames(labels->profile, stack);

	if (stack->depth)
		tallies[labels_leaf(labels, index, by_user)].self += weight;
	for (size_t i = 0; i < stack->depth; i++) {
		struct label_span span = labels_of_frame(labels, frames[i]);

		for (size_t j = 0; j < span.count; j++) {
			struct tally *tally = &tallies[span.items[j]];

			if (tally->last_stack_plus_one != index + 1)
				tally->total += weight;
			tally->last_stack_plus_one = index + 1;
			tally->label = span.items[j];
		}
	}
}

static void describe(const struct labels *labels, const struct tally *tally,
		     struct bd_function *function)
{
	label_shorten(function->name, sizeof(function->name), label_name(labels, tally->label),
		      label_suffix(labels, tally->label));
	function->self = tally->self;
	function->total = tally->total;
}

int bd_profile_hottest(const struct bd_profile *profile, unsigned int event,
		       struct bd_function *functions, size_t capacity, uint64_t *weight)
{
	CLEANUP(labels_deinit) struct labels labels = {0};
	AUTO_FREE uint64_t *stack_weights = NULL;
	AUTO_FREE struct tally *tallies = NULL;
	uint64_t sum = 0;
	size_t count = 0;

	if (weight)
		*weight = 0;
	if (event >= profile->events.count)
		return -ENOENT;
	vec_for_each(sample, &profile->samples)
		sum += sample->event == event ? sample->weight : 0;
	if (weight)
		*weight = sum;
	if (!capacity)
		return 0;
	if (labels_init(&labels, profile, 0, false))
		return -ENOMEM;
	stack_weights = calloc(profile->stacks.count + 1, sizeof(*stack_weights));
	tallies = calloc(labels.all.count, sizeof(*tallies));
	if (!stack_weights || !tallies)
		return -ENOMEM;

	vec_for_each(sample, &profile->samples) {
		if (sample->event == event)
			stack_weights[sample->stack] += sample->weight;
	}

	bool by_user = kernel_tells_nothing(&labels, &profile->events.items[event], stack_weights);

	for (uint32_t i = 0; i < profile->stacks.count; i++) {
		if (stack_weights[i])
			tally_stack(&labels, i, stack_weights[i], by_user, tallies);
	}
	for (size_t i = 0; i < labels.all.count; i++) {
		if (tallies[i].self)
			tallies[count++] = tallies[i];
	}
	qsort_r(tallies, count, sizeof(*tallies), compare_tallies, &labels);
	count = MIN(count, capacity);
	for (size_t i = 0; i < count; i++)
		describe(&labels, &tallies[i], &functions[i]);
	return (int)count;
}
