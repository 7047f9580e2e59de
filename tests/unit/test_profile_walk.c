/* The public API's walk over a profile, and its merge of several. */
#include "support/test.h"

#include "base/util.h"
#include "support/profiles.h"
#include "support/recordings.h"

static struct bd_sample sample_at(const struct bd_profile *profile, size_t index)
{
	struct bd_sample sample = {.size = sizeof(sample)};

	assert_int_equal(bd_profile_sample(profile, index, &sample), 0);
	return sample;
}

static struct bd_frame assert_frame(const struct bd_profile *profile, size_t location, size_t index,
				    const char *name, enum bd_frame_kind kind)
{
	struct bd_frame_info info = {.size = sizeof(info)};

	assert_int_equal(bd_profile_frame(profile, location, index, &info), 0);
	assert_string_equal(info.frame.name, name);
	assert_int_equal(info.frame.kind, kind);
	assert_int_equal(bd_profile_frame(profile, location, index + 1, &info),
			 info.frame.inlined ? 0 : -ENOENT);
	assert_int_equal(bd_profile_frame(profile, location, index, &info), 0);
	return info.frame;
}

TEST(a_stack_is_walked_from_its_innermost_frame)
{
	struct bd_profile *profile = build_profile();
	struct bd_stack stack = {.size = sizeof(stack)};

	build_samples(profile,
		      "[truncated];[unknown];libm.so!0x1a40;work;outer_[i];inner_[i];read_[k]",
		      .weight = 3, .cpu = 5);

	const struct bd_sample sample = sample_at(profile, 0);

	assert_int_equal(sample.weight, 3);
	assert_int_equal(sample.amount, 3 * NS_PER_MS);
	assert_int_equal(sample.count, 1);
	assert_int_equal(sample.cpu, 5);
	assert_int_equal(bd_profile_stack(profile, sample.stack, &stack), 0);
	assert_int_not_equal(stack.cut, BD_CUT_NONE);
	assert_int_equal(stack.depth, 4);
	assert_frame(profile, stack.locations[0], 0, "read", BD_FRAME_KERNEL);
	assert_true(assert_frame(profile, stack.locations[1], 0, "inner", BD_FRAME_NATIVE).inlined);
	assert_true(assert_frame(profile, stack.locations[1], 1, "outer", BD_FRAME_NATIVE).inlined);
	assert_string_equal(
		assert_frame(profile, stack.locations[1], 2, "work", BD_FRAME_NATIVE).file,
		"work.c");

	const struct bd_frame unnamed =
		assert_frame(profile, stack.locations[2], 0, "", BD_FRAME_NATIVE);

	assert_string_equal(unnamed.module, "/usr/lib/libm.so");
	assert_int_equal(unnamed.function_start, 0x1a40);
	assert_frame(profile, stack.locations[3], 0, "", BD_FRAME_UNKNOWN);
	bd_profile_destroy(profile);
}

TEST(an_index_past_the_last_and_a_struct_with_no_size_are_refused)
{
	struct bd_profile *profile = build_profile();
	struct bd_sample sample = {.size = sizeof(sample)};
	struct bd_stack stack = {.size = sizeof(stack)};
	struct bd_frame_info info = {.size = sizeof(info)};

	build_samples(profile, "main");
	assert_int_equal(bd_profile_sample(profile, 1, &sample), -ENOENT);
	assert_int_equal(bd_profile_stack(profile, profile->stacks.count, &stack), -ENOENT);
	assert_int_equal(bd_profile_frame(profile, profile->frames.count, 0, &info), -ENOENT);
	assert_int_equal(bd_profile_frame(profile, 0, SIZE_MAX, &info), -ENOENT);
	assert_int_equal(bd_profile_sample(profile, 0, &(struct bd_sample){0}), -EINVAL);
	assert_int_equal(bd_task_label(&(struct bd_task){0}, 0, &(struct bd_label){0}), -EINVAL);
	bd_profile_destroy(profile);
}

TEST(labels_come_decoded_and_with_their_origins)
{
	static const struct bd_label expected[] = {
		{.key = "team", .value = "db", .origin = BD_LABEL_HOST},
		{.key = "image", .value = "shop:7", .origin = BD_LABEL_CONTAINER},
		{.key = "query", .value = "a=1,b=2", .origin = BD_LABEL_PROGRAM},
		{.key = "exported_team", .value = "web", .origin = BD_LABEL_PROGRAM},
	};
	struct bd_profile *profile = build_profile();
	struct bd_label label = {.size = sizeof(label)};
	struct bd_task task = {.size = sizeof(task)};

	build_samples(profile, "main");

	struct profile_task *ours = &profile->tasks.items[sample_at(profile, 0).task];

	ours->labels = strings_intern(&profile->strings, "team=db");
	ours->image = strings_intern(&profile->strings, "shop:7");
	ours->program_labels = strings_intern(&profile->strings, "query=a%3D1%2Cb%3D2,team=web");
	assert_int_equal(bd_profile_task(profile, sample_at(profile, 0).task, &task), 0);
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		assert_int_equal(bd_task_label(&task, i, &label), 0);
		assert_string_equal(label.key, expected[i].key);
		assert_string_equal(label.value, expected[i].value);
		assert_int_equal(label.origin, expected[i].origin);
	}
	assert_int_equal(bd_task_label(&task, ARRAY_SIZE(expected), &label), -ENOENT);
	bd_profile_destroy(profile);
}

static struct bd_profile *merged(const struct bd_profile *a, const struct bd_profile *b,
				 uint64_t step)
{
	const struct bd_merge_options options = {.size = sizeof(options), .step_ns = step};
	const struct bd_profile *both[] = {a, b};
	struct bd_profile *result;

	assert_int_equal(bd_profile_merge(both, ARRAY_SIZE(both), &options, &result, NULL), 0);
	assert_sound_profile(result);
	return result;
}

struct sums {
	uint64_t amount, count, rows;
};

static struct sums add_up(const struct bd_profile *profile)
{
	struct bd_sample sample = {.size = sizeof(sample)};
	struct sums sums = {0};

	for (uint64_t time = 0; !bd_profile_sample(profile, sums.rows, &sample); sums.rows++) {
		assert_true(sample.time >= time);
		time = sample.time;
		sums.amount += sample.amount;
		sums.count += sample.count;
	}
	return sums;
}

TEST(a_merge_keeps_every_amount_and_count_at_any_step)
{
	static const uint64_t steps[] = {0, 1, NS_PER_MS, NS_PER_S, UINT64_MAX};
	const struct random_shape shape = {.samples = 500, .stacks = 10, .events = 3};
	struct bd_profile *a = build_random_profile(1, &shape),
			  *b = build_random_profile(2, &shape);

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		struct bd_profile *both = merged(a, b, steps[i]);

		assert_int_equal(add_up(both).amount, add_up(a).amount + add_up(b).amount);
		assert_int_equal(add_up(both).count, 2 * shape.samples);
		assert_true(steps[i] < NS_PER_S || add_up(both).rows < 2 * shape.samples);
		bd_profile_destroy(both);
	}
	bd_profile_destroy(a);
	bd_profile_destroy(b);
}

static struct bd_profile *snapshot(uint64_t run, unsigned int second, uint64_t taken)
{
	struct bd_profile *profile = build_profile();

	build_samples(profile, "main", .time = BUILT_START + second * NS_PER_S);
	profile->info.wall_start += second * NS_PER_S;
	profile->info.start += second * NS_PER_S;
	profile->info.run = run;
	profile->events.items[0].ledger = (struct bd_ledger){.taken = taken, .delivered = taken};
	return profile;
}

/* It takes both profiles over. */
static struct bd_profile *assert_taken(struct bd_profile *a, struct bd_profile *b, uint64_t taken)
{
	struct bd_profile *both = merged(a, b, 0);

	assert_int_equal(both->events.items[0].ledger.taken, taken);
	bd_profile_destroy(a);
	bd_profile_destroy(b);
	return both;
}

TEST(one_collectors_ledger_is_counted_once)
{
	struct bd_profile *sum = assert_taken(snapshot(7, 2, 2), snapshot(7, 1, 1), 2);

	sum = assert_taken(sum, snapshot(7, 3, 3), 3);
	sum = assert_taken(sum, snapshot(8, 1, 1), 4);
	sum = assert_taken(sum, snapshot(0, 4, 1), 5);
	assert_int_equal(add_up(sum).count, 5);
	bd_profile_destroy(sum);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stack_is_walked_from_its_innermost_frame),
		cmocka_unit_test(an_index_past_the_last_and_a_struct_with_no_size_are_refused),
		cmocka_unit_test(labels_come_decoded_and_with_their_origins),
		cmocka_unit_test(a_merge_keeps_every_amount_and_count_at_any_step),
		cmocka_unit_test(one_collectors_ledger_is_counted_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
