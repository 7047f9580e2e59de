#include "profile/clip.h"

#include "base/util.h"

uint64_t sample_weight_before(const struct bd_profile *profile, const struct profile_sample *sample,
			      uint64_t time)
{
	if (sample->time < time)
		return sample->weight;
	if (sample->summed || !event_weighs_time(&profile->events.items[sample->event]))
		return 0;
	return sample->weight - MIN(sample->weight, (sample->time - time) / NS_PER_US);
}

void profile_clip_waits(struct bd_profile *profile, uint64_t from, uint64_t to)
{
	vec_for_each(sample, &profile->samples) {
		uint64_t early, within;

		if (sample->time < from || sample->summed)
			continue;
		early = from ? sample_weight_before(profile, sample, from) : 0;
		within = sample_weight_before(profile, sample, to ?: UINT64_MAX);
		within -= MIN(within, early);
		if (to && sample->time >= to) {
			if (!within)
				continue;
			sample->time = to - 1;
		}
		sample->weight = within;
	}
}
