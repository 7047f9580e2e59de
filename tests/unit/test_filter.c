/* What bd_profile_filter() keeps of a profile's description. The command's tests cover the rest. */
#include "support/test.h"

#include "base/util.h"
#include "support/profiles.h"
#include "support/recordings.h"

static struct bd_profile *filtered(const struct bd_profile *profile, struct bd_filter filter)
{
	struct bd_profile *result;

	filter.size = sizeof(filter);
	assert_int_equal(bd_profile_filter(profile, &filter, &result, NULL), 0);
	assert_sound_profile(result);
	return result;
}

TEST(spans_that_meet_share_out_every_sample)
{
	struct bd_profile *profile =
		build_random_profile(1, &(struct random_shape){500, 50, 3, false});
	struct bd_profile *all = filtered(profile, (struct bd_filter){0});

	assert_same_profile(all, profile);
	for (size_t at = 1; at < 500; at += 37) {
		uint64_t time = profile->samples.items[at].time;
		struct bd_profile *early = filtered(profile, (struct bd_filter){.to = time});
		struct bd_profile *late = filtered(profile, (struct bd_filter){.from = time});

		assert_int_equal(early->samples.count, at);
		assert_int_equal(late->samples.count, 500 - at);
		assert_int_equal(early->info.end, time);
		assert_int_equal(late->info.start, time);
		assert_int_equal(late->info.wall_start - profile->info.wall_start,
				 time - profile->info.start);
		bd_profile_destroy(early);
		bd_profile_destroy(late);
	}
	bd_profile_destroy(all);
	bd_profile_destroy(profile);
}

TEST(an_event_takes_its_ledger_and_its_losses_along)
{
	struct bd_profile *profile = build_profile(), *kept;
	uint16_t faults = build_event(profile, "page-faults", UNIT_SAMPLES);
	const struct profile_loss losses[] = {
		{BUILT_START, BUILT_START + 9, 1, 0, LOSS_DROPPED},
		{BUILT_START, BUILT_START + 9, 2, faults, LOSS_DROPPED},
		{BUILT_START, BUILT_START + 2, 3, faults, LOSS_DROPPED},
		{BUILT_START, BUILT_START + 9, 4, 0, LOSS_METADATA},
	};

	build_samples(profile, "a", .count = 2);
	build_samples(profile, "b", .count = 3, .event = faults);
	assert_int_equal(vec_append(&profile->losses, losses, ARRAY_SIZE(losses)), 0);
	kept = filtered(profile, (struct bd_filter){.event = "page-*", .from = BUILT_START + 5});
	assert_int_equal(kept->events.count, 1);
	assert_int_equal(kept->events.items[0].ledger.delivered, 3);
	assert_int_equal(kept->losses.count, 2);
	assert_int_equal(kept->losses.items[0].count, 2);
	assert_int_equal(kept->losses.items[0].start, BUILT_START + 5);
	assert_int_equal(kept->losses.items[1].count, 4);
	bd_profile_destroy(kept);
	bd_profile_destroy(profile);
}

TEST(matching_nothing_is_no_error_but_a_backward_span_is)
{
	struct bd_profile *profile = build_profile(), *kept;
	struct bd_filter backward = {sizeof(backward), .from = 9, .to = 8};

	build_samples(profile, "a");
	kept = filtered(profile, (struct bd_filter){.comm = "other", .from = UINT64_MAX});
	assert_int_equal(kept->samples.count, 0);
	bd_profile_destroy(kept);
	assert_int_equal(bd_profile_filter(profile, &backward, &kept, NULL), -EINVAL);
	assert_null(kept);
	bd_profile_destroy(profile);
}

TEST(a_threads_id_stands_for_its_process)
{
	struct bd_profile *profile = build_profile(), *kept;

	build_samples(profile, "a", .pid = 10, .tid = 10, .count = 1);
	build_samples(profile, "b", .pid = 10, .tid = 11, .count = 2);
	build_samples(profile, "c", .pid = 20, .tid = 21, .count = 4);
	build_samples(profile, "d", .pid = 21, .tid = 22, .count = 8);
	kept = filtered(profile, (struct bd_filter){.pids = (int[]){11, 21, 0}});
	assert_int_equal(kept->samples.count, 1 + 2 + 8);
	assert_true(kept->info.some_tasks_only);
	bd_profile_destroy(kept);
	bd_profile_destroy(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spans_that_meet_share_out_every_sample),
		cmocka_unit_test(an_event_takes_its_ledger_and_its_losses_along),
		cmocka_unit_test(a_threads_id_stands_for_its_process),
		cmocka_unit_test(matching_nothing_is_no_error_but_a_backward_span_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
