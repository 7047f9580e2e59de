#include "analysis/totals.h"

#include "base/intern.h"
#include "base/util.h"

int totals_sum(const struct bd_profile *profile, total_list *totals)
{
	CLEANUP(index_deinit) struct hash_index index = {0};

	vec_for_each(sample, &profile->samples) {
		struct total fresh = {
			.stack = sample->stack, .task = sample->task, .event = sample->event};
		uint64_t hash = hash_pair((uint64_t)fresh.task << 32 | fresh.stack, fresh.event);
		int at = vec_find(known, totals, &index, hash,
				  known->stack == fresh.stack && known->task == fresh.task &&
					  known->event == fresh.event);

		if (at < 0)
			at = vec_push_indexed(totals, &index, hash, fresh);
		if (at < 0)
			return at;
		totals->items[at].weight += sample->weight;
		totals->items[at].samples += sample_count(sample);
	}
	return 0;
}
