#include "profile/repeats.h"

#include "base/error.h"
#include "base/hash.h"
#include "profile/clip.h"
#include "profile/coverage.h"
#include "profile/heap.h"

#define LISTED_MAX (1 << 20)

typedef VEC(struct held_span) span_list;

void repeats_deinit(struct repeats *repeats)
{
	vec_for_each(name, &repeats->inputs)
		free(*name);
	vec_free(&repeats->inputs);
	vec_free(&repeats->held);
	map_deinit(&repeats->samples);
}

int repeats_begin_input(struct repeats *repeats, const char *name)
{
	char *copy = vec_reserve(&repeats->inputs, 1) ? NULL : strdup(name);

	if (!copy)
		return -ENOMEM;
	repeats->inputs.items[repeats->inputs.count++] = copy;
	return 0;
}

static uint64_t hash_string(const struct bd_profile *profile, string_id id)
{
	const char *text = profile_string(profile, id);

	return hash_bytes(text, strlen(text));
}

/* Two collectors do not sample one thread in the same nanosecond. */
static uint64_t sample_key(const struct bd_profile *profile, const struct profile_sample *sample,
			   const struct held_span *own, size_t input)
{
	uint64_t thread = (uint64_t)sample->cpu << 32 | profile->tasks.items[sample->task].tid;

	return hash_pair(hash_pair(sample->time + own->clock_offset, thread), input) ?: 1;
}

static struct held_span describe(const struct repeats *repeats, const struct bd_profile *profile)
{
	const struct profile_info *info = &profile->info;
	bool has_own_times = !profile_coarsest_step(profile);
	struct held_span own = {
		.start = info->wall_start,
		.end = info->wall_start + info->end - info->start,
		.clock_offset = info->wall_start - info->start,
		.run = info->run,
		.host = hash_string(profile, info->host),
		.input = repeats->inputs.count - 1,
	};

	/* A block that is held belongs to every snapshot, at a time within each. */
	vec_for_each(event, &profile->events) {
		own.events = hash_pair(own.events, hash_string(profile, event->name));
		has_own_times &= !event_is_heap(event);
	}
	own.contents = hash_pair(hash_pair(own.start, own.end), own.run);
	for (size_t id = 0; id < strings_count(&profile->strings); id++)
		own.contents = hash_pair(own.contents, hash_string(profile, id));
	vec_for_each(sample, &profile->samples) {
		own.contents = hash_pair(own.contents, hash_bytes(sample, sizeof(*sample)));
		own.reaches_back |= sample_weight_before(profile, sample, info->start) > 1;
	}
	own.is_whole = has_own_times && !info->some_tasks_only && !info->incomplete;
	own.is_listed = has_own_times;
	return own;
}

static int remember(struct repeats *repeats, const struct bd_profile *profile, struct held_span own)
{
	own.is_listed &= repeats->samples.count + profile->samples.count <= LISTED_MAX;
	for (size_t i = 0; i < profile->samples.count && own.is_listed; i++) {
		if (map_put(&repeats->samples,
			    sample_key(profile, &profile->samples.items[i], &own, own.input),
			    repeats))
			return -ENOMEM;
	}
	vec_for_each(part, &profile->coverage) {
		own.start = part->start + own.clock_offset;
		own.end = part->end + own.clock_offset;
		if (vec_push(&repeats->held, own))
			return -ENOMEM;
	}
	return profile->coverage.count ? 0 : vec_push(&repeats->held, own);
}

static bool may_share_samples(const struct repeats *repeats, const struct bd_profile *profile,
			      const struct held_span *own, const struct held_span *held)
{
	if (!own->is_listed || !held->is_listed)
		return true;
	vec_for_each(sample, &profile->samples) {
		if (map_get(&repeats->samples, sample_key(profile, sample, own, held->input)))
			return true;
	}
	return false;
}

/* Lists the spans of the profile that earlier inputs hold whole, by the profile's own clock. */
static int find_repeated(const struct repeats *repeats, const struct bd_profile *profile,
			 const struct held_span *own, span_list *repeated, struct bd_error *error)
{
	vec_for_each(held, &repeats->held) {
		bool is_same_run = own->run && own->run == held->run;
		/* The wall clock may have been set between two snapshots. */
		uint64_t offset = is_same_run && own->clock_offset && held->clock_offset
					  ? held->clock_offset
					  : own->clock_offset;
		struct held_span span = *held;

		if (held->input == own->input ||
		    (!is_same_run && ((own->run && held->run) || own->host != held->host)) ||
		    held->end <= profile->info.start + offset)
			continue;
		span.start = MAX(held->start, profile->info.start + offset) - offset;
		span.end = held->end - offset;
		if (!profile_covered_within(profile, span.start, span.end))
			continue;
		if (is_same_run && held->is_whole && own->is_listed &&
		    held->events == own->events) {
			if (vec_push(repeated, span))
				return fail_no_memory(error);
		} else if (may_share_samples(repeats, profile, own, held)) {
			return fail(
				error, -EEXIST,
				"%s and %s cover the same time on one host, and samples that are "
				"in both would count twice: leave one out",
				repeats->inputs.items[held->input],
				repeats->inputs.items[own->input]);
		}
	}
	return 0;
}

static int compare_starts(const void *left, const void *right)
{
	const struct held_span *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

/* The part from `from` to the next repeated span, or to the end if `next` is NULL. */
static struct bd_profile *copy_part(const struct bd_profile *profile, uint64_t from,
				    const struct held_span *next)
{
	const struct bd_filter filter = {sizeof(filter), .from = from,
					 .to = next ? next->start : 0};
	struct bd_profile *copy = profile_select(profile, NULL, NULL), *part = NULL;

	if (!copy)
		return NULL;
	profile_clip_waits(copy, from, next && next->reaches_back ? 0 : filter.to);
	bd_profile_filter(copy, &filter, &part, NULL);
	bd_profile_destroy(copy);
	return part;
}

static int add_the_rest(const struct bd_profile *profile, span_list *repeated, repeats_add_fn *add,
			void *context, struct bd_error *error)
{
	uint64_t from = 0;
	int err = 0;

	vec_sort(repeated, compare_starts);
	for (size_t i = 0; i <= repeated->count && from <= profile->info.end && !err; i++) {
		const struct held_span *next = i < repeated->count ? &repeated->items[i] : NULL;

		if (!next || next->start > MAX(from, profile->info.start)) {
			struct bd_profile *part = copy_part(profile, from, next);

			err = part ? add(part, context, error) : fail_no_memory(error);
			bd_profile_destroy(part);
		}
		/* A snapshot includes its end. */
		from = next ? MAX(from, next->end + 1) : from;
	}
	return err;
}

int repeats_add_new(struct repeats *repeats, const struct bd_profile *profile, repeats_add_fn *add,
		    void *context, struct bd_error *error)
{
	if (!repeats->inputs.count || !profile->info.wall_start)
		return add(NULL, context, error);

	const struct held_span own = describe(repeats, profile);
	AUTO_VEC span_list repeated = {0};

	vec_for_each(held, &repeats->held) {
		if (held->contents == own.contents && held->input != own.input)
			return 0;
	}

	int err = find_repeated(repeats, profile, &own, &repeated, error);

	if (err)
		return err;
	if (remember(repeats, profile, own))
		return fail_no_memory(error);
	return repeated.count ? add_the_rest(profile, &repeated, add, context, error)
			      : add(NULL, context, error);
}
