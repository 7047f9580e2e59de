/* Labels, as folded output shows them; the hottest functions; and choosing a format. */
#include <fcntl.h>

#include "base/text.h"
#include "base/util.h"
#include "support/profiles.h"
#include "support/test.h"

/* Destroys the profile. */
static void assert_folded(struct bd_profile *profile, struct bd_write_options options,
			  const char *expected)
{
	AUTO_FREE char *text = written_profile(profile, options, NULL);

	assert_string_equal(text, expected);
	bd_profile_destroy(profile);
}

static const struct bd_write_options defaults = {.format = "folded"};

TEST(lines_are_sorted_and_merged)
{
	struct bd_profile *profile = build_profile();

	build_samples(profile, "main;zip", .count = 2);
	build_samples(profile, "main;add");
	build_samples(profile, "main;zip", .tid = 101);
	build_samples(profile, "main;libz.so!zip");
	build_samples(profile, "main");
	assert_folded(profile, defaults, "app;main 1\napp;main;add 1\napp;main;zip 4\n");
}

TEST(every_kind_of_frame_has_its_spelling)
{
	struct bd_profile *profile = build_profile();

	build_samples(profile, "[truncated];[unknown];libfoo.so!0x1a40;a;b_[i];c_[i];d_[j];e_[k]");
	assert_folded(profile, defaults,
		      "app;[truncated];[unknown];[libfoo.so+0x1a40];a;b_[i];c_[i];d_[j];e_[k] 1\n");
}

TEST(inlined_functions_can_be_left_out)
{
	struct bd_profile *profile = build_profile();

	build_samples(profile, "a;b_[i];c_[i];d");
	build_samples(profile, "a;d");
	assert_folded(profile, (struct bd_write_options){.no_inline = true}, "app;a;d 2\n");
}

TEST(groups_nest)
{
	struct bd_profile *profile = build_profile();
	unsigned int group = BD_GROUP_CONTAINER | BD_GROUP_PROCESS | BD_GROUP_THREAD;

	build_samples(profile, "a", .tid = 101, .comm = "io", .process_name = "app");
	build_samples(profile, "a", .pid = 7, .container = "db");
	build_samples(profile, "a", .pid = 8, .container = "web", .pod = "shop-0",
		      .pod_namespace = "prod");
	assert_folded(profile, (struct bd_write_options){.group = group},
		      "[host];app (100);io (101);a 1\n"
		      "db;app (7);app (7);a 1\n"
		      "prod/shop-0/web;app (8);app (8);a 1\n");
}

TEST(several_events_each_get_a_root)
{
	struct bd_profile *profile = build_profile();
	uint16_t off_cpu = build_event(profile, "off-cpu", UNIT_MICROSECONDS);

	build_samples(profile, "a", .event = off_cpu, .weight = 450, .count = 2);
	build_samples(profile, "a");
	assert_folded(profile, defaults, "cpu-clock;app;a 1\noff-cpu;app;a 900\n");
}

TEST(names_cannot_pass_for_syntax)
{
	struct bd_profile *profile = build_profile();

	build_samples(profile, "step 1;step 2", .comm = "pool 3");
	build_samples(profile, "", .comm = "pool 3");
	build_samples(profile, "x\ny", .comm = "a;b");
	build_samples(profile, "x\ny", .comm = "a:b");
	build_samples(profile, "f", .comm = "# c_[k]");
	build_samples(profile, "f", .comm = "");
	assert_folded(profile, defaults,
		      "[unnamed];f 1\n"
		      "\\x23 c_\\x5bk];f 1\n"
		      "a:b;x\\x0ay 2\n"
		      "pool\\x203 1\n"
		      "pool 3;step\\x201;step\\x202 1\n");
}

TEST(random_profiles_keep_their_weight)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct random_shape shape = {2000, 300, 1 + seed % 3, .hostile = true};
		struct bd_profile *profile = build_random_profile(seed, &shape);
		AUTO_FREE char *text = written_profile(profile, defaults, NULL);
		uint64_t expected = 0, written = 0;
		char clean[16 * KIB];

		vec_for_each(sample, &profile->samples)
			expected += sample->weight;
		for (char *rest = text; *rest;) {
			char *line = strsep(&rest, "\n");

			text_clean(clean, sizeof(clean), line, strlen(line));
			assert_string_equal(clean, line);
			written += strtoull(strrchr(line, ' '), NULL, 10);
		}
		assert_int_equal(written, expected);
		bd_profile_destroy(profile);
	}
}

TEST(hottest_counts_recursion_once)
{
	struct bd_profile *profile = build_profile();
	uint16_t faults = build_event(profile, "page-faults", UNIT_SAMPLES);
	struct bd_function functions[4];
	uint64_t weight;

	build_samples(profile, "main;walk;walk;walk", .count = 2);
	build_samples(profile, "main;walk;read_[k]", .count = 5);
	build_samples(profile, "main;touch", .count = 9, .event = faults);
	assert_int_equal(bd_profile_hottest(profile, 0, functions, 4, &weight), 2);
	assert_int_equal(weight, 7);
	assert_string_equal(functions[0].name, "read_[k]");
	assert_string_equal(functions[1].name, "walk");
	assert_int_equal(functions[1].self, 2);
	assert_int_equal(functions[1].total, 7);
	assert_int_equal(bd_profile_hottest(profile, 0, functions, 1, NULL), 1);
	assert_int_equal(bd_profile_hottest(profile, 2, functions, 4, &weight), -ENOENT);
	bd_profile_destroy(profile);
}

TEST(endings_choose_formats)
{
	assert_string_equal(bd_format_for_path("a.folded"), "folded");
	assert_string_equal(bd_format_for_path("a.pb.gz"), "pprof");
	assert_string_equal(bd_format_for_path("a.pprof"), "pprof");
	assert_string_equal(bd_format_for_path("/tmp/perf.data"), "perf");
	assert_string_equal(bd_format_for_path("a.named.data"), "perf-named");
	assert_string_equal(bd_format_for_path("a.speedscope.json"), "speedscope");
	assert_string_equal(bd_format_for_path("a.trace.json"), "trace");
	assert_null(bd_format_for_path("a.json"));
	assert_null(bd_format_for_path("a.folded/b"));
}

TEST(failures_name_their_cause)
{
	struct bd_profile *profile = build_profile();
	struct bd_write_options options = {.size = sizeof(options), .format = "flames"};
	AUTO_CLOSE int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
	struct bd_error error;

	build_samples(profile, "main");
	assert_int_equal(bd_profile_write(profile, full, &options, &error), -EINVAL);
	assert_non_null(strstr(error.message, "folded"));
	for (size_t i = 0; (options.format = bd_format_name(i)); i++) {
		assert_int_equal(bd_profile_write(profile, full, &options, &error), -ENOSPC);
		assert_non_null(strstr(error.message, "No space left"));
	}
	bd_profile_destroy(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_are_sorted_and_merged),
		cmocka_unit_test(every_kind_of_frame_has_its_spelling),
		cmocka_unit_test(inlined_functions_can_be_left_out),
		cmocka_unit_test(groups_nest),
		cmocka_unit_test(several_events_each_get_a_root),
		cmocka_unit_test(names_cannot_pass_for_syntax),
		cmocka_unit_test(random_profiles_keep_their_weight),
		cmocka_unit_test(hottest_counts_recursion_once),
		cmocka_unit_test(endings_choose_formats),
		cmocka_unit_test(failures_name_their_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
