#include "profile/coverage.h"

static int compare_starts(const void *left, const void *right)
{
	const struct covered_part *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->step, b->step);
}

void coverage_join(coverage_list *parts)
{
	size_t kept = 0;

	vec_sort(parts, compare_starts);
	vec_for_each(part, parts) {
		struct covered_part *last = kept ? &parts->items[kept - 1] : NULL;

		if (last && last->step == part->step && part->start <= last->end)
			last->end = MAX(last->end, part->end);
		else
			parts->items[kept++] = *part;
	}
	parts->count = kept;
}

void coverage_clip(coverage_list *parts, uint64_t start, uint64_t end)
{
	size_t kept = 0;

	vec_for_each(part, parts) {
		if (part->end > start && part->start < end)
			parts->items[kept++] = (struct covered_part){
				MAX(part->start, start), MIN(part->end, end), part->step};
	}
	if (parts->count && !kept)
		parts->items[kept++] = (struct covered_part){start, start, 0};
	parts->count = kept;
}

uint64_t coverage_within(const coverage_list *parts, uint64_t from, uint64_t to)
{
	uint64_t covered = 0;

	vec_for_each(part, parts) {
		uint64_t start = MAX(part->start, from), end = MIN(part->end, to);

		if (start < end) {
			covered += end - start;
			from = end;
		}
	}
	return covered;
}

uint64_t profile_covered_within(const struct bd_profile *profile, uint64_t from, uint64_t to)
{
	from = MAX(from, profile->info.start);
	to = MIN(to, profile->info.end);
	if (profile->coverage.count)
		return coverage_within(&profile->coverage, from, to);
	return to - MIN(from, to);
}

uint64_t profile_covered_ns(const struct bd_profile *profile)
{
	return profile_covered_within(profile, 0, UINT64_MAX);
}

uint64_t profile_missing_ns(const struct bd_profile *profile)
{
	const struct profile_info *info = &profile->info;

	return info->end - MIN(info->start, info->end) - profile_covered_ns(profile) +
	       info->unheld_ns;
}

uint64_t profile_coarsest_step(const struct bd_profile *profile)
{
	uint64_t step = 0;

	vec_for_each(part, &profile->coverage)
		step = MAX(step, part->step);
	return step;
}

void profile_widen_span(const struct bd_profile *profile, uint64_t *from, uint64_t *to)
{
	const uint64_t first = *from, limit = *to ?: UINT64_MAX;

	vec_for_each(part, &profile->coverage) {
		if (!part->step || part->end <= first || part->start >= limit)
			continue;

		uint64_t step_start = first - first % part->step;

		if (part->start < step_start + part->step)
			*from = MIN(*from, step_start);
		if (part->end > limit)
			*to = MAX(*to, limit + (part->step - limit % part->step) % part->step);
	}
}

void profile_note_asked(struct bd_profile *profile, uint64_t from, uint64_t to)
{
	struct profile_info *info = &profile->info;
	uint64_t start = info->wall_start, end = start + info->end - info->start;

	from = from ?: MIN(start, to ?: UINT64_MAX);
	to = MAX(to ?: end, from);
	start = MAX(from, start);
	end = MIN(to, end);
	info->unheld_ns = MIN(to - from - (end - MIN(start, end)), INT64_MAX);
}
