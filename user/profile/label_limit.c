#include "profile/label_limit.h"

#include "base/intern.h"

#define CENSUS_VALUES_MAX (1 << 16)

static uint64_t hash_text(uint64_t seed, const char *text)
{
	return hash_pair(seed, hash_bytes(text, strlen(text)));
}

static void make_other(struct label *label)
{
	memcpy(label->value, LABEL_OTHER, sizeof(LABEL_OTHER));
}

void label_census_deinit(struct label_census *census)
{
	map_deinit(&census->values);
	map_deinit(&census->counts);
}

void label_census_renew(struct label_census *census, uint64_t now, uint64_t length)
{
	if (now <= census->since + length)
		return;
	label_census_deinit(census);
	*census = (struct label_census){.since = now};
}

bool label_census_admits(struct label_census *census, uint64_t owner, size_t most,
			 struct label *label)
{
	uint64_t key = hash_text(owner, label->key), value = hash_text(key, label->value);
	uintptr_t count = (uintptr_t)map_get(&census->counts, key);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	void *raised = (void *)(count + 1);

	if (map_get(&census->values, value) ||
	    (count < most && census->values.count < CENSUS_VALUES_MAX &&
	     !map_put(&census->counts, key, raised) && !map_put(&census->values, value, census)))
		return true;
	make_other(label);
	return false;
}

/* By hashes. `value` covers the key too. */
struct weighed_value {
	uint64_t key, value;
	double share;
};

struct limiting {
	struct bd_profile *profile;
	VEC(struct weighed_value) values;
	struct hash_index index;
	struct map kept;
};

static void limiting_deinit(struct limiting *limiting)
{
	vec_free(&limiting->values);
	index_deinit(&limiting->index);
	map_deinit(&limiting->kept);
}

bool profile_has_many_labels(const struct bd_profile *profile)
{
	size_t count = 0;

	vec_for_each(task, &profile->tasks)
		count += task->program_labels != 0;
	return count > LABEL_VALUES_KEPT;
}

static int weigh_value(struct limiting *limiting, const struct label *label, double share)
{
	struct weighed_value fresh = {.key = hash_text(0, label->key)};

	fresh.value = hash_text(fresh.key, label->value);

	int at = vec_find(known, &limiting->values, &limiting->index, fresh.value,
			  known->value == fresh.value);

	if (at < 0)
		at = vec_push_indexed(&limiting->values, &limiting->index, fresh.value, fresh);
	if (at >= 0)
		limiting->values.items[at].share += share;
	return MIN(at, 0);
}

/* Events have different units, so a value weighs its shares of them. */
static int weigh_values(struct limiting *limiting)
{
	const struct bd_profile *profile = limiting->profile;
	AUTO_FREE double *of_text = calloc(strings_count(&profile->strings), sizeof(double));
	AUTO_FREE double *of_event = calloc(profile->events.count + 1, sizeof(double));
	struct label_set set;
	int err = 0;

	if (!of_text || !of_event)
		return -ENOMEM;
	vec_for_each(sample, &profile->samples)
		of_event[sample->event] += (double)sample->weight;
	vec_for_each(sample, &profile->samples)
		of_text[profile->tasks.items[sample->task].program_labels] +=
			(double)sample->weight / MAX(of_event[sample->event], 1);
	for (string_id id = 1; id < strings_count(&profile->strings); id++) {
		label_set_read(&set, of_text[id] > 0 ? profile_string(profile, id) : "");
		for (size_t i = 0; i < set.count && !err; i++) {
			if (strcmp(set.items[i].value, LABEL_OTHER) != 0)
				err = weigh_value(limiting, &set.items[i], of_text[id]);
		}
	}
	return err;
}

static int compare_values(const void *left, const void *right)
{
	const struct weighed_value *a = left, *b = right;

	return COMPARE(a->key, b->key) ?: COMPARE(b->share, a->share);
}

static int limit_task(struct profile_task *task, void *context)
{
	struct limiting *limiting = context;
	struct label_set set;

	label_set_read(&set, profile_string(limiting->profile, task->program_labels));
	for (struct label *label = set.items; label < set.items + set.count; label++) {
		if (!map_get(&limiting->kept, hash_text(hash_text(0, label->key), label->value)))
			make_other(label);
	}

	int text = label_set_intern(&set, limiting->profile);

	task->program_labels = MAX(text, 0);
	return MIN(text, 0);
}

int rollup_limit_labels(struct rollup *rollup)
{
	CLEANUP(limiting_deinit) struct limiting limiting = {.profile = rollup->profile};
	int err = weigh_values(&limiting);

	vec_sort(&limiting.values, compare_values);
	for (size_t i = 0; i < limiting.values.count && !err; i++) {
		const struct weighed_value *value = &limiting.values.items[i];

		if (i < LABEL_VALUES_KEPT || value[-LABEL_VALUES_KEPT].key != value->key)
			err = map_put(&limiting.kept, value->value, &limiting);
	}
	return err ?: rollup_rewrite_tasks(rollup, limit_task, &limiting);
}
