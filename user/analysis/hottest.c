/* The functions in which most samples were taken. */
#include "analysis/breakdown.h"
#include "base/util.h"

static int compare_labels(const void *left, const void *right, void *context)
{
	const struct breakdown *breakdown = context;
	label_id a = *(const label_id *)left, b = *(const label_id *)right;

	return share_compare(&breakdown->of_label[a], &breakdown->of_label[b], false)
		       ?: strcmp(label_name(breakdown->labels, a),
				 label_name(breakdown->labels, b));
}

static void describe(const struct breakdown *breakdown, label_id id, struct bd_function *function)
{
	label_shorten(function->name, sizeof(function->name), label_name(breakdown->labels, id),
		      label_suffix(breakdown->labels, id));
	function->self = breakdown->of_label[id].self;
	function->total = breakdown->of_label[id].total;
}

int bd_profile_hottest(const struct bd_profile *profile, unsigned int event,
		       struct bd_function *functions, size_t capacity, uint64_t *weight)
{
	CLEANUP(labels_deinit) struct labels labels = {0};
	CLEANUP(breakdown_deinit) struct breakdown breakdown = {0};
	AUTO_FREE label_id *ids = NULL;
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
	if (labels_init(&labels, profile, 0, false) || breakdown_init(&breakdown, &labels, event))
		return -ENOMEM;
	ids = calloc(labels.all.count, sizeof(*ids));
	if (!ids)
		return -ENOMEM;

	for (label_id id = 0; id < labels.all.count; id++) {
		if (breakdown.of_label[id].self && label_is_function(&labels, id))
			ids[count++] = id;
	}
	qsort_r(ids, count, sizeof(*ids), compare_labels, &breakdown);
	count = MIN(count, capacity);
	for (size_t i = 0; i < count; i++)
		describe(&breakdown, ids[i], &functions[i]);
	return (int)count;
}
