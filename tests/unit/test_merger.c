/* Merging profiles, and summing their samples: whatever is given up, every total stays exact. */
#include "support/test.h"

#include <stdio.h>

#include "base/writer.h"
#include "profile/clip.h"
#include "profile/coverage.h"
#include "profile/merger.h"
#include "support/profiles.h"
#include "support/recordings.h"

#define WALL (1700000400 * NS_PER_S)

static struct bd_profile *placed(struct bd_profile *profile, uint64_t wall, const char *host)
{
	profile->info.wall_start = wall;
	profile->info.host = strings_intern(&profile->strings, host);
	return profile;
}

/* Destroys the inputs. */
static struct bd_profile *merged(struct bd_profile **inputs, size_t count, uint64_t step,
				 size_t row_limit)
{
	CLEANUP(merger_deinit) struct profile_merger merger;

	assert_int_equal(merger_init(&merger, step, row_limit), 0);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(merger_add(&merger, inputs[i], NULL), 0);
		bd_profile_destroy(inputs[i]);
	}

	struct bd_profile *result = merger_finish(&merger);

	assert_sound_profile(result);
	return result;
}

static char *folded(const struct bd_profile *profile, unsigned int group)
{
	return written_profile(profile,
			       (struct bd_write_options){.format = "folded", .group = group}, NULL);
}

static struct bd_profile *saved_and_read(struct bd_profile *profile)
{
	size_t size;
	AUTO_FREE char *bytes =
		written_profile(profile, (struct bd_write_options){.format = "bdr"}, &size);
	struct read_result result = read_bytes(bytes, size);

	assert_string_equal(result.message, "");
	assert_int_equal(profile_covered_ns(result.profile), profile_covered_ns(profile));
	assert_int_equal(profile_coarsest_step(result.profile), profile_coarsest_step(profile));
	assert_int_equal(result.profile->info.folding, profile->info.folding);
	bd_profile_destroy(profile);
	return result.profile;
}

static struct bd_profile *random_merge(uint64_t seed, uint64_t step, size_t row_limit)
{
	struct bd_profile *inputs[5];

	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++)
		inputs[i] = placed(
			build_random_profile(seed + i % 3,
					     &(struct random_shape){400, 12, 1 + i % 3, i == 2}),
			WALL + hash_pair(seed, i) % (100 * NS_PER_S), i % 2 ? "a" : "b");
	return saved_and_read(merged(inputs, ARRAY_SIZE(inputs), step, row_limit));
}

TEST(totals_are_exact_at_any_step_and_limit)
{
	const unsigned int group = BD_GROUP_LABELS | BD_GROUP_CONTAINER | BD_GROUP_THREAD_NAME;

	for (uint64_t seed = 0; seed < 24; seed++) {
		size_t row_limit = seed % 2 ? 8 << seed % 8 : 0;
		struct bd_profile *all = random_merge(seed, 0, 0);
		struct bd_profile *few =
			random_merge(seed, seed % 4 == 1 ? 0 : NS_PER_S, row_limit);
		AUTO_FREE char *expected = folded(all, group | (row_limit ? 0 : BD_GROUP_THREAD));
		AUTO_FREE char *actual = folded(few, group | (row_limit ? 0 : BD_GROUP_THREAD));

		assert_string_equal(actual, expected);
		assert_int_equal(all->samples.count, 2000);
		assert_true(few->samples.count < 2000);
		assert_int_equal(profile_count_samples(few), 2000);
		assert_int_equal(profile_covered_ns(few), profile_covered_ns(all));
		assert_memory_equal(&few->events.items[0].ledger, &all->events.items[0].ledger,
				    sizeof(struct bd_ledger));
		bd_profile_destroy(all);
		bd_profile_destroy(few);
	}
}

TEST(an_address_keeps_the_name_that_it_had_in_each_run)
{
	struct bd_profile *inputs[40];
	CLEANUP(writer_deinit) struct writer expected = writer_to_memory();

	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++) {
		char name[16];

		snprintf(name, sizeof(name), "f%02zu", i % 20);
		inputs[i] = placed(build_profile(), WALL + i * NS_PER_S, "a");
		build_samples(inputs[i], "compiled_[j]");
		assert_int_equal(
			profile_name_frame(inputs[i], 1, &(struct source_line){.name = name}, 1),
			0);
		if (i < 20)
			writer_printf(&expected, "app;%s_[j] 2\n", name);
	}
	writer_char(&expected, '\0');

	struct bd_profile *result = saved_and_read(merged(inputs, ARRAY_SIZE(inputs), 0, 0));
	AUTO_FREE char *actual = folded(result, 0);

	assert_string_equal(actual, expected.buffer.items);
	assert_int_equal(result->frames.count, 1 + 20);
	bd_profile_destroy(result);
}

TEST(equal_threads_of_two_hosts_stay_apart)
{
	struct bd_profile *inputs[3];

	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++) {
		inputs[i] = placed(build_profile(), WALL, i == 1 ? "b" : "a");
		inputs[i]->info.cpu_count = 4;
		build_samples(inputs[i], "main");
	}

	struct bd_profile *result = merged(inputs, ARRAY_SIZE(inputs), 0, 0);
	AUTO_FREE char *actual = folded(result, BD_GROUP_LABELS);

	assert_string_equal(actual, "host=a;main 2\nhost=b;main 1\n");
	assert_int_equal(result->info.cpu_count, 8);
	bd_profile_destroy(result);
}

TEST(cpu_time_adds_up_at_different_rates_in_either_order)
{
	for (size_t fast = 0; fast < 2; fast++) {
		struct bd_profile *inputs[] = {placed(build_profile(), WALL, "a"),
					       placed(build_profile(), WALL + 9 * NS_PER_S, "a")};

		build_samples(inputs[fast], "fast", .count = 100);
		build_samples(inputs[!fast], "slow", .count = 100);
		inputs[!fast]->events.items[0].period = 2500 * NS_PER_US;

		struct bd_profile *result = merged(inputs, 2, 0, 0);
		AUTO_FREE char *actual = folded(result, 0);

		assert_int_equal(result->events.items[0].period, NS_PER_MS);
		assert_string_equal(actual, "app;fast 100\napp;slow 250\n");
		bd_profile_destroy(result);
	}
}

TEST(a_wait_is_shared_among_its_steps_and_a_span_widens_to_them)
{
	struct bd_profile *profile = placed(build_profile(), WALL, "a"), *part;
	uint16_t event = build_event(profile, "off-cpu", UNIT_MICROSECONDS);
	const uint64_t expected_seconds[] = {7, 10, 5};

	build_samples(profile, "read", .event = event, .time = BUILT_START + 25 * NS_PER_S,
		      .weight = 22000000);
	profile = saved_and_read(merged(&profile, 1, 10 * NS_PER_S, 0));
	assert_int_equal(profile_count_samples(profile), 1);
	for (size_t i = 0; i < ARRAY_SIZE(expected_seconds); i++) {
		const struct bd_filter filter = {sizeof(filter), WALL + (10 * i + 1) * NS_PER_S,
						 .to = WALL + (10 * i + 3) * NS_PER_S};

		profile_clip_waits(profile, filter.from, filter.to);
		assert_int_equal(bd_profile_filter(profile, &filter, &part, NULL), 0);
		assert_int_equal(part->info.start, WALL + 10 * i * NS_PER_S);
		assert_int_equal(profile_event_weight(part, event), expected_seconds[i] * 1000000);
		bd_profile_destroy(part);
	}
	bd_profile_destroy(profile);
}

TEST(unseen_time_adds_up_in_any_order)
{
	struct bd_profile *inputs[3];

	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++) {
		inputs[i] = placed(build_profile(), WALL - i * 5 * NS_PER_S, "a");
		build_samples(inputs[i], "main", .time = BUILT_START + 2 * NS_PER_S);
		inputs[i]->events.items[0].unseen_is_measured = true;
		assert_int_equal(
			vec_push(&inputs[i]->unseen,
				 (struct unseen_reading){BUILT_START + NS_PER_S, 100 << i}),
			0);
	}

	struct bd_profile *result = saved_and_read(merged(inputs, 3, 10 * NS_PER_S, 0));

	assert_int_equal(profile_unseen_ns(result, &result->events.items[0]), 700);
	bd_profile_destroy(result);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(totals_are_exact_at_any_step_and_limit),
		cmocka_unit_test(an_address_keeps_the_name_that_it_had_in_each_run),
		cmocka_unit_test(equal_threads_of_two_hosts_stay_apart),
		cmocka_unit_test(cpu_time_adds_up_at_different_rates_in_either_order),
		cmocka_unit_test(a_wait_is_shared_among_its_steps_and_a_span_widens_to_them),
		cmocka_unit_test(unseen_time_adds_up_in_any_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
