/* The functions in which most samples were taken. */
#include "analysis/breakdown.h"
#include "base/util.h"

static int compare_frame_names(const void *left, const void *right, void *context)
{
	const struct breakdown *breakdown = context;
	frame_name_id a = *(const frame_name_id *)left, b = *(const frame_name_id *)right;

	return share_compare(&breakdown->of_name[a], &breakdown->of_name[b], false)
		       ?: strcmp(frame_name_text(breakdown->frame_names, a),
				 frame_name_text(breakdown->frame_names, b));
}

int bd_profile_hottest(const struct bd_profile *profile, unsigned int event,
		       struct bd_function *functions, size_t capacity, uint64_t *weight)
{
	CLEANUP(frame_names_deinit) struct frame_names frame_names = {0};
	CLEANUP(breakdown_deinit) struct breakdown breakdown = {0};
	AUTO_FREE frame_name_id *ids = NULL;
	size_t count = 0;

	if (weight)
		*weight = profile_event_weight(profile, event);
	if (event >= profile->events.count)
		return -ENOENT;
	if (!capacity)
		return 0;
	if (frame_names_init(&frame_names, profile, 0, false) ||
	    breakdown_init(&breakdown, &frame_names, event))
		return -ENOMEM;
	ids = calloc(frame_names.all.count, sizeof(*ids));
	if (!ids)
		return -ENOMEM;

	for (frame_name_id id = 0; id < frame_names.all.count; id++) {
		if (breakdown.of_name[id].self && frame_name_is_function(&frame_names, id))
			ids[count++] = id;
	}
	qsort_r(ids, count, sizeof(*ids), compare_frame_names, &breakdown);
	count = MIN(count, capacity);
	for (size_t i = 0; i < count; i++) {
		frame_name_shorten(functions[i].name, sizeof(functions[i].name),
				   frame_name_text(&frame_names, ids[i]),
				   frame_name_suffix(&frame_names, ids[i]));
		functions[i].self = breakdown.of_name[ids[i]].self;
		functions[i].total = breakdown.of_name[ids[i]].total;
	}
	return (int)count;
}
