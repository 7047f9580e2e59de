/* The public API's merge of profiles, over the merger. */
#include "base/error.h"
#include "base/map.h"
#include "base/sized.h"
#include "profile/merger.h"

/* A merged profile's times are the wall clock's, so only that compares it with a snapshot. */
static uint64_t wall_end(const struct profile_info *info)
{
	return info->wall_start + info->end - info->start;
}

/* Maps each collector to the place, in `profiles`, of its latest snapshot. Returns 0 or -ENOMEM. */
static int find_latest(const struct bd_profile *const *profiles, size_t count, struct map *latest)
{
	for (const struct bd_profile *const *at = profiles; at < profiles + count; at++) {
		const struct profile_info *info = &(*at)->info;
		const struct bd_profile *const *known = map_get(latest, info->run);

		if (info->run && (!known || wall_end(&(*known)->info) < wall_end(info)) &&
		    map_put(latest, info->run, (void *)at))
			return -ENOMEM;
	}
	return 0;
}

/* A collector's ledgers count from its start, so its latest snapshot's include the others'. */
static int add_without_ledgers(struct profile_merger *merger, const struct bd_profile *profile,
			       struct bd_error *error)
{
	AUTO_FREE struct profile_event *events = calloc(profile->events.count + 1, sizeof(*events));
	struct bd_profile view = *profile;

	if (!events)
		return fail_no_memory(error);
	for (size_t i = 0; i < profile->events.count; i++) {
		events[i] = profile->events.items[i];
		events[i].ledger = (struct bd_ledger){0};
		events[i].causes = (struct loss_causes){0};
		events[i].lost_ns = 0;
	}
	view.events.items = events;
	view.info.metadata_delivered = view.info.metadata_dropped = view.info.metadata_resyncs = 0;
	return merger_add(merger, &view, error);
}

int bd_profile_merge(const struct bd_profile *const *profiles, size_t count,
		     const struct bd_merge_options *options, struct bd_profile **merged,
		     struct bd_error *error)
{
	CLEANUP(merger_deinit) struct profile_merger merger = {0};
	CLEANUP(map_deinit) struct map latest = {0};
	struct bd_merge_options chosen;
	int err = sized_read(&chosen, sizeof(chosen), options, error);

	*merged = NULL;
	if (err)
		return err;
	if (!count)
		return fail(error, -EINVAL, "there is no profile to merge");
	if (merger_init(&merger, chosen.step_ns, 0) || find_latest(profiles, count, &latest))
		return fail_no_memory(error);

	uint64_t run = profiles[0]->info.run;

	for (const struct bd_profile *const *at = profiles; at < profiles + count; at++) {
		bool has_later = (*at)->info.run && map_get(&latest, (*at)->info.run) != at;

		err = (has_later ? add_without_ledgers : merger_add)(&merger, *at, error);
		if (err)
			return err;
		run = (*at)->info.run == run ? run : 0;
	}
	*merged = merger_finish(&merger);
	(*merged)->info.run = run;
	return 0;
}
