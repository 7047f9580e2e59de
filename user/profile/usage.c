#include "profile/usage.h"

#include "base/intern.h"
#include "profile/coverage.h"

void usage_deinit(struct usage *usage)
{
	vec_free(&usage->coverage);
	strings_deinit(&usage->strings);
	vec_free(&usage->containers);
	index_deinit(&usage->container_index);
	vec_free(&usage->rows);
	*usage = (struct usage){0};
}

int usage_intern_container(struct usage *usage, const char *name, const char *pod,
			   const char *pod_namespace)
{
	int ids[] = {strings_intern(&usage->strings, name), strings_intern(&usage->strings, pod),
		     strings_intern(&usage->strings, pod_namespace)};
	const struct usage_container container = {ids[0], ids[1], ids[2]};

	if (ids[0] < 0 || ids[1] < 0 || ids[2] < 0)
		return -ENOMEM;
	return vec_intern(&usage->containers, &usage->container_index, &container);
}

int usage_copy_container(struct usage *usage, const struct usage *from, size_t index)
{
	const struct usage_container *container = &from->containers.items[index];

	return usage_intern_container(usage, strings_get(&from->strings, container->name),
				      strings_get(&from->strings, container->pod),
				      strings_get(&from->strings, container->pod_namespace));
}

static int add_coverage(struct usage *usage, const struct bd_profile *profile, uint64_t from)
{
	const struct profile_info *info = &profile->info;
	const struct covered_part whole = {info->start, info->end, 0};

	for (size_t i = 0; i < MAX(profile->coverage.count, 1); i++) {
		struct covered_part part =
			profile->coverage.count ? profile->coverage.items[i] : whole;

		if (part.end <= MAX(part.start, from))
			continue;
		part.start = MAX(part.start, from) - info->start + info->wall_start;
		part.end += info->wall_start - info->start;
		if (vec_push(&usage->coverage, part))
			return -ENOMEM;
	}
	coverage_join(&usage->coverage);
	return 0;
}

static int find_containers(struct usage *usage, const struct bd_profile *profile, uint32_t *of_task)
{
	vec_for_each(task, &profile->tasks) {
		int index = usage_intern_container(
			usage, profile_string(profile, task->container_name ?: task->container_id),
			profile_string(profile, task->pod),
			profile_string(profile, task->pod_namespace));

		if (index < 0)
			return index;
		*of_task++ = index;
	}
	return 0;
}

/* For each container, its newest row plus one. The caller frees the array. */
static size_t *find_open_rows(const struct usage *usage)
{
	size_t *rows = calloc(usage->containers.count + 1, sizeof(*rows));

	for (size_t i = usage->rows.count; rows && i > 0; i--) {
		const struct usage_row *row = &usage->rows.items[i - 1];

		if (row->start != usage->rows.items[usage->rows.count - 1].start)
			break;
		rows[row->container] = i;
	}
	return rows;
}

int usage_add(struct usage *usage, const struct bd_profile *profile, uint64_t from)
{
	AUTO_FREE uint32_t *containers = calloc(profile->tasks.count + 1, sizeof(*containers));
	size_t timer = 0;

	if (!containers || find_containers(usage, profile, containers) ||
	    add_coverage(usage, profile, from))
		return -ENOMEM;

	AUTO_FREE size_t *open_rows = find_open_rows(usage);

	if (!open_rows)
		return -ENOMEM;
	usage->step = usage->step ?: MAX(profile_coarsest_step(profile), NS_PER_S);
	while (timer < profile->events.count && !event_is_timer(&profile->events.items[timer]))
		timer++;
	vec_for_each(sample, &profile->samples) {
		uint64_t time = sample->time - profile->info.start + profile->info.wall_start;
		const struct usage_row fresh = {time - time % usage->step, 0,
						containers[sample->task]};
		size_t *open = &open_rows[fresh.container];

		usage->samples += sample->time >= from ? sample_count(sample) : 0;
		if (sample->event != timer || sample->time < from)
			continue;
		if (!*open || usage->rows.items[*open - 1].start != fresh.start) {
			if (vec_push(&usage->rows, fresh))
				return -ENOMEM;
			*open = usage->rows.count;
		}
		usage->rows.items[*open - 1].ns +=
			event_amount(&profile->events.items[timer], sample->weight);
	}
	return 0;
}
