#include "profile/heap.h"

int profile_settle_heap(struct bd_profile *profile, uint64_t end)
{
	size_t kept = 0, samples = profile->samples.count;

	vec_for_each(block, &profile->blocks) {
		if (block->freed && block->freed <= end)
			profile->blocks.items[kept++] = *block;
		else if (vec_push(&profile->samples, block->sample))
			return -ENOMEM;
	}
	profile->blocks.count = kept;
	if (profile->samples.count > samples)
		profile_sort_samples(profile);
	return 0;
}

void profile_carry_blocks(struct bd_profile *profile, uint64_t start)
{
	vec_for_each(block, &profile->blocks) {
		if (!block->freed || block->freed >= start)
			block->sample.time = MAX(block->sample.time, start);
	}
}
