/* A sample that several inputs of a merge hold counts once, or the merge is refused. */
#include "support/test.h"

#include "base/hash.h"
#include "profile/clip.h"
#include "support/profiles.h"
#include "support/recordings.h"

#define WALL (1700000400 * NS_PER_S)
#define WINDOWS 4

static struct bd_profile *one_run(uint64_t seed, size_t events, uint64_t run)
{
	struct bd_profile *profile =
		build_random_profile(seed, &(struct random_shape){600, 20, events, false});

	profile->info.wall_start = WALL;
	profile->info.run = run;
	return profile;
}

/* As a flight recorder would save it. */
static struct bd_profile *saved_window(uint64_t seed, size_t events, uint64_t run,
				       const struct bd_filter *span)
{
	struct bd_profile *whole = one_run(seed, events, run), *window;
	size_t size;

	profile_clip_waits(whole, span->from, span->to);
	assert_int_equal(bd_profile_filter(whole, span, &window, NULL), 0);

	AUTO_FREE char *bytes =
		written_profile(window, (struct bd_write_options){.format = "bdr"}, &size);

	bd_profile_destroy(whole);
	bd_profile_destroy(window);
	return read_bytes(bytes, size).profile;
}

static uint64_t weight_of(const struct bd_profile *profile, size_t event)
{
	uint64_t sum = 0;

	vec_for_each(sample, &profile->samples)
		sum += sample->event == event ? sample->weight : 0;
	return sum;
}

static void assert_same_stacks(const struct bd_profile *actual, const struct bd_profile *expected)
{
	const struct bd_write_options options = {.format = "folded", .group = BD_GROUP_THREAD};
	AUTO_FREE char *left = written_profile(actual, options, NULL);
	AUTO_FREE char *right = written_profile(expected, options, NULL);

	assert_string_equal(left, right);
}

/* A wait that crosses an edge is divided in whole microseconds. */
static void assert_same_weights(const struct bd_profile *actual, const struct bd_profile *expected)
{
	for (size_t event = 0; event < expected->events.count; event++) {
		uint64_t weight = weight_of(expected, event);

		assert_in_range(weight_of(actual, event), weight - weight / 20000,
				weight + weight / 20000);
	}
}

/* Destroys the inputs. */
static int merge(struct bd_profile **inputs, size_t count, struct bd_profile **merged,
		 struct bd_error *error)
{
	int err = bd_profile_merge((const struct bd_profile *const *)inputs, count, NULL, merged,
				   error);

	for (size_t i = 0; i < count; i++)
		bd_profile_destroy(inputs[i]);
	return err;
}

TEST(overlapping_snapshots_give_the_whole_run_in_any_order)
{
	for (uint64_t seed = 0; seed < 40; seed++) {
		size_t events = 1 + seed % 3;
		const struct bd_filter all = {sizeof(all), .from = BUILT_START};
		struct bd_profile *whole = saved_window(seed, events, 7, &all), *merged;
		struct bd_profile *windows[WINDOWS];
		uint64_t quarter = (whole->info.end - BUILT_START) / WINDOWS;

		for (size_t i = 0; i < WINDOWS; i++) {
			uint64_t overlap = 1 + hash_pair(seed, i) % quarter;
			const struct bd_filter span = {
				sizeof(span), .from = BUILT_START + i * quarter,
				.to = i + 1 < WINDOWS ? BUILT_START + (i + 1) * quarter + overlap
						      : 0};

			windows[(i * (seed & 4 ? 3 : 1) + seed) % WINDOWS] =
				saved_window(seed, events, 7, &span);
		}
		assert_int_equal(merge(windows, WINDOWS, &merged, NULL), 0);
		assert_same_weights(merged, whole);
		if (events < 3)
			assert_same_stacks(merged, whole);
		assert_memory_equal(&merged->events.items[0].ledger, &whole->events.items[0].ledger,
				    sizeof(struct bd_ledger));
		bd_profile_destroy(whole);
		bd_profile_destroy(merged);
	}
}

TEST(a_copy_of_a_recording_adds_nothing)
{
	struct bd_profile *inputs[] = {one_run(1, 3, 0), one_run(1, 3, 0)}, *merged;

	assert_int_equal(merge(inputs, 2, &merged, NULL), 0);
	assert_int_equal(merged->samples.count, 600);
	bd_profile_destroy(merged);
}

TEST(two_collectors_on_one_host_both_count)
{
	for (uint64_t run = 0; run < 2; run++) {
		struct bd_profile *inputs[] = {one_run(1, 1, run), one_run(2, 1, 2 * run)}, *merged;

		inputs[1]->info.wall_start++;
		assert_int_equal(merge(inputs, 2, &merged, NULL), 0);
		assert_int_equal(merged->samples.count, 1200);
		bd_profile_destroy(merged);
	}
}

TEST(shared_samples_that_cannot_be_told_apart_are_refused)
{
	const struct bd_filter span = {sizeof(span), .from = BUILT_START + 50 * NS_PER_MS};
	struct bd_profile *inputs[] = {one_run(1, 1, 0), saved_window(1, 1, 0, &span)}, *merged;
	struct bd_error error;

	assert_int_equal(merge(inputs, 2, &merged, &error), -EEXIST);
	assert_non_null(strstr(error.message, "profiles[0] and profiles[1] cover the same time"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(overlapping_snapshots_give_the_whole_run_in_any_order),
		cmocka_unit_test(a_copy_of_a_recording_adds_nothing),
		cmocka_unit_test(two_collectors_on_one_host_both_count),
		cmocka_unit_test(shared_samples_that_cannot_be_told_apart_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
