/* Which labels a sample gets, and what it weighs, after an embedding program's changes. */
#include "support/test.h"

#include "collector/pipeline/rates.h"
#include "collector/tasks/labelling.h"
#include "support/profiles.h"

static int set(struct labelling *labelling, int pid, const char *cgroup, const char *labels)
{
	const struct bd_target subject = {.size = sizeof(subject),
					  .kind = cgroup ? BD_TARGET_CGROUP : BD_TARGET_PROCESS,
					  .pid = pid,
					  .name = cgroup};

	return labelling_set(labelling, &subject, labels, NULL);
}

static const char *labels_at(struct labelling *labelling, uint32_t pid, const char *cgroup,
			     uint64_t time)
{
	static char labels[STRING_MAX];

	labelling_find(labelling, &(struct record){.pid = pid, .time = time}, &cgroup, 1, labels);
	return labels;
}

static void happen(struct labelling *labelling, enum record_kind kind, uint32_t pid, uint64_t time)
{
	assert_int_equal(
		labelling_note(labelling, &(struct record){.kind = kind, .pid = pid, .time = time}),
		0);
}

TEST(a_pid_s_labels_never_reach_a_later_process)
{
	CLEANUP(labelling_deinit) struct labelling labelling;
	uint64_t forked = now_ns();

	labelling_init(&labelling);
	assert_int_equal(set(&labelling, 7, NULL, "a=1"), 0);
	assert_int_equal(set(&labelling, 8, NULL, "a=2"), 0);

	uint64_t time = now_ns();

	happen(&labelling, RECORD_FORK, 7, forked);
	assert_string_equal(labels_at(&labelling, 7, "/", forked), "");
	assert_string_equal(labels_at(&labelling, 7, "/", time), "a=1");
	happen(&labelling, RECORD_EXIT, 7, time + 10);
	assert_string_equal(labels_at(&labelling, 7, "/", time + 20), "a=1");
	happen(&labelling, RECORD_FORK, 7, time + 30);
	/* This one's exit was never seen. */
	happen(&labelling, RECORD_FORK, 8, time + 30);
	assert_string_equal(labels_at(&labelling, 7, "/", time + 20), "a=1");
	assert_string_equal(labels_at(&labelling, 7, "/", time + 40), "");
	assert_string_equal(labels_at(&labelling, 8, "/", time + 40), "");
	labelling_prune(&labelling, time + 20);
	assert_string_equal(labels_at(&labelling, 8, "/", time + 20), "a=2");
	labelling_prune(&labelling, time + 40);
	assert_int_equal(labelling.by_subject.count, 0);
}

TEST(a_cgroup_s_labels_reach_its_descendants_and_no_namesake)
{
	CLEANUP(labelling_deinit) struct labelling labelling;

	labelling_init(&labelling);
	assert_int_equal(set(&labelling, 0, "/pods//a/", "x=outer,y=\n"), 0);
	assert_int_equal(set(&labelling, 0, "0::/pods/a/b", "x=inner"), 0);
	assert_string_equal(labels_at(&labelling, 1, "/pods/a/b/c", now_ns()), "x=inner,y=\\x0a");
	assert_string_equal(labels_at(&labelling, 1, "/pods/a/bc", now_ns()), "x=outer,y=\\x0a");
	assert_string_equal(labels_at(&labelling, 1, "/pods/ab", now_ns()), "");
	assert_string_equal(labels_at(&labelling, 1, "", now_ns()), "");
}

TEST(wrong_labels_are_refused)
{
	static const char *const wrong[] = {"a",    "=1",    "a=1,",	 ",a=1", "a=1,,b=2",
					    "1a=1", "a b=1", "a=1, b=2", "pod=", "a=1,a=2"};
	CLEANUP(labelling_deinit) struct labelling labelling;
	char large[LABELS_BYTES_MAX + 2] = "a=";

	labelling_init(&labelling);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(set(&labelling, 1, NULL, wrong[i]), -EINVAL);
	memset(large + 2, 'x', LABELS_BYTES_MAX - 1);
	assert_int_equal(set(&labelling, 1, NULL, large), -E2BIG);
	assert_int_equal(set(&labelling, 0, NULL, "a=1"), -EINVAL);
	assert_int_equal(set(&labelling, 0, "relative", "a=1"), -EINVAL);
	assert_int_equal(labelling.changed, 0);
}

TEST(weights_add_up_to_the_time_whatever_the_rates_were)
{
	for (uint64_t round = 0, seed = 0; round < 200; round++) {
		struct bd_profile *profile = build_profile();
		uint64_t time = BUILT_START, interval = NS_PER_MS, weight = 0;
		struct rates rates = {0};

		for (int change = 0; change < 5; change++) {
			uint64_t next = NS_PER_S / (1 + random_below(&seed, 5000));

			assert_int_equal(
				vec_push(&rates.changes,
					 (struct rate_change){time + 1, interval, next, 0}),
				0);
			interval = next;
			for (uint64_t left = 1 + random_below(&seed, 20); left; left--)
				build_samples(profile, "main", .time = time += interval);
		}
		rates_forget(&rates, BUILT_START);
		rates_weigh(&rates, profile);
		vec_for_each(sample, &profile->samples)
			weight += sample->weight;

		uint64_t period = profile->events.items[0].period;

		assert_in_range(weight * period, time - BUILT_START - period,
				time - BUILT_START + period);
		rates_forget(&rates, time);
		assert_int_equal(rates.changes.count, 1);
		assert_int_equal(rates.changes.items[0].after_ns, interval);
		vec_free(&rates.changes);
		bd_profile_destroy(profile);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pid_s_labels_never_reach_a_later_process),
		cmocka_unit_test(a_cgroup_s_labels_reach_its_descendants_and_no_namesake),
		cmocka_unit_test(wrong_labels_are_refused),
		cmocka_unit_test(weights_add_up_to_the_time_whatever_the_rates_were),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
