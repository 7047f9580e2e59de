/* A program's labels in a profile: their text, their bounds, and what selects and groups by them.
 */
#include "support/test.h"

#include <stdio.h>

#include "collector/tasks/label_budget.h"
#include "profile/merger.h"

#define START NS_PER_S
#define REQUESTS 3000

static void add(struct label_set *set, const char *key, const char *value)
{
	label_set_add(set, key, strlen(key), value, strlen(value));
}

static void fill_for_request(struct label_set *set, int request)
{
	char id[16];

	snprintf(id, sizeof(id), "r%d", request);
	set->count = 0;
	add(set, "request", id);
	add(set, "tenant", request % 4 ? "a,b=%2C" : "small");
}

/* The last request is the slow one. */
static struct bd_profile *profile_of_requests(void)
{
	struct bd_profile *profile = profile_create();
	struct label_set set;

	profile->info =
		(struct profile_info){.start = START, .end = 2 * START, .wall_start = START};
	assert_int_equal(vec_push(&profile->events, (struct profile_event){.period = 1}), 0);
	profile_intern_stack(profile, NULL, 0, BD_CUT_NONE);
	for (int i = 0; i < REQUESTS; i++) {
		struct profile_sample sample = {.time = START + i,
						.weight = i == REQUESTS - 1 ? 51 : 1};

		fill_for_request(&set, i);
		sample.task = profile_intern_task(
			profile,
			&(struct profile_task){.program_labels = label_set_intern(&set, profile)});
		assert_int_equal(vec_push(&profile->samples, sample), 0);
	}
	return profile;
}

static uint64_t weight_with(const struct bd_profile *profile, const char *labels)
{
	const struct bd_filter filter = {.size = sizeof(filter), .labels = labels};
	struct bd_profile *filtered;

	assert_int_equal(bd_profile_filter(profile, &filter, &filtered, NULL), 0);

	uint64_t weight = profile_event_weight(filtered, 0);

	bd_profile_destroy(filtered);
	return weight;
}

TEST(a_long_value_is_marked_as_cut_and_a_full_set_takes_no_more)
{
	struct label_set set = {0};
	char text[STRING_MAX] = "";

	memset(text, 'x', LABEL_VALUE_MAX + 1);
	add(&set, "a", text);
	assert_string_equal(set.items->value + LABEL_VALUE_MAX - 4, "x...");
	for (int i = 0; i < 2 * LABEL_COUNT_MAX; i++)
		add(&set, (char[]){'k', (char)('0' + i), '\0'}, "\n");
	assert_int_equal(set.count, LABEL_COUNT_MAX);
	assert_string_equal(set.items[1].value, "\\x0a");
}

TEST(a_program_cannot_replace_a_label_of_the_host)
{
	struct bd_profile *profile = profile_create();
	const struct profile_task task = {
		.labels = strings_intern(&profile->strings, "zone=true"),
		.image = strings_intern(&profile->strings, "shop:1"),
		.program_labels = strings_intern(&profile->strings, "image=cat.png,zone=false")};
	struct label_walk walk;

	assert_string_equal(label_find(&walk, profile, &task, "zone"), "true");
	assert_string_equal(label_find(&walk, profile, &task, "image"), "shop:1");
	assert_string_equal(label_find(&walk, profile, &task, "exported_zone"), "false");
	assert_string_equal(label_find(&walk, profile, &task, "exported_image"), "cat.png");
	bd_profile_destroy(profile);
}

TEST(summing_keeps_the_tenants_exact_and_the_slowest_requests)
{
	struct bd_profile *profile = profile_of_requests();

	for (uint64_t step = 0; step <= START; step += START) {
		CLEANUP(merger_deinit) struct profile_merger merger;

		assert_int_equal(merger_init(&merger, step, 0), 0);
		assert_int_equal(merger_add(&merger, profile, NULL), 0);

		struct bd_profile *merged = merger_finish(&merger);

		assert_int_equal(weight_with(merged, "tenant=small"), REQUESTS / 4);
		assert_int_equal(weight_with(merged, "tenant=a,b?%2C"), REQUESTS / 4 * 3 + 50);
		assert_int_equal(weight_with(merged, "request=r2999"), 51);
		assert_int_equal(weight_with(merged, "request=" LABEL_OTHER),
				 step ? REQUESTS - LABEL_VALUES_KEPT : 0);
		assert_true(merged->samples.count <= (step ? LABEL_VALUES_KEPT + 2 : REQUESTS));
		bd_profile_destroy(merged);
	}
	bd_profile_destroy(profile);
}

TEST(a_label_for_each_request_grows_a_profile_at_a_bounded_rate)
{
	struct context context = {.profile = profile_create(), .log = &(struct logger){0}};
	const struct record sample = {.time = 100 * NS_PER_S};
	struct label_budget budget = {0};
	struct label_set set;
	int text = 0;

	for (int i = 0; i <= 80000; i++) {
		fill_for_request(&set, i);
		text = label_budget_intern(&budget, &context, &sample, &set);
	}
	assert_string_equal(profile_string(context.profile, text), "request=[other],tenant=small");
	assert_in_range(strings_count(&context.profile->strings), 40000, 55000);
	fill_for_request(&set, 4);
	text = label_budget_intern(&budget, &context, &sample, &set);
	assert_string_equal(profile_string(context.profile, text), "request=r4,tenant=small");
	label_census_deinit(&budget.census);
	bd_profile_destroy(context.profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_long_value_is_marked_as_cut_and_a_full_set_takes_no_more),
		cmocka_unit_test(a_program_cannot_replace_a_label_of_the_host),
		cmocka_unit_test(summing_keeps_the_tenants_exact_and_the_slowest_requests),
		cmocka_unit_test(a_label_for_each_request_grows_a_profile_at_a_bounded_rate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
