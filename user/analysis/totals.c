#include "analysis/totals.h"

#include "base/util.h"

static struct total *total_for(total_list *totals, struct hash_index *index,
			       const struct profile_sample *sample)
{
	struct total fresh = {.stack = sample->stack, .task = sample->task, .event = sample->event};
	uint64_t hash = hash_pair((uint64_t)fresh.task << 32 | fresh.stack, fresh.event);
	struct index_probe probe = index_probe(index, hash);
	uint32_t at;

	while (totals->items && index_next(&probe, &at)) {
		struct total *known = &totals->items[at];

		if (known->stack == fresh.stack && known->task == fresh.task &&
		    known->event == fresh.event)
			return known;
	}
	if (index_add(index, hash, totals->count) || vec_push(totals, fresh))
		return NULL;
	return &totals->items[totals->count - 1];
}

int totals_sum(const struct bd_profile *profile, total_list *totals)
{
	CLEANUP(index_deinit) struct hash_index index = {0};

	vec_for_each(sample, &profile->samples) {
		struct total *total = total_for(totals, &index, sample);

		if (!total)
			return -ENOMEM;
		total->weight += sample->weight;
		total->samples++;
	}
	return 0;
}
