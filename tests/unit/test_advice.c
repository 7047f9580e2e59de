/* Advice on stacks and frames fits the file or the runtime at fault. */
#include "analysis/advice.h"
#include "support/profiles.h"
#include "support/test.h"

/* For a process whose samples all have one stack. */
static struct advice advice_for(const char *comm, const char *stack, enum bd_cut cut,
				bool unprivileged)
{
	struct bd_profile *profile = build_profile();
	struct advice advice;

	build_samples(profile, stack, .count = 10, .comm = comm);
	profile->stacks.items[profile->samples.items[0].stack].cut = cut;
	assert_int_equal(profile_advise(profile, 0, unprivileged, &advice), 0);
	bd_profile_destroy(profile);
	return advice;
}

static bool cut_says(const char *comm, const char *stack, enum bd_cut cut, const char *words)
{
	struct advice advice = advice_for(comm, stack, cut, false);

	return strstr(advice.cuts[cut], words);
}

TEST(only_a_user_without_root_is_told_to_be_root)
{
	struct advice advice = advice_for("app", "libx.so!0x10", BD_CUT_NO_FILE, true);

	assert_non_null(strstr(advice.cuts[BD_CUT_NO_FILE], "run as root"));
	assert_false(cut_says("app", "libx.so!0x10", BD_CUT_NO_FILE, "root"));
	assert_true(cut_says("app", "libx.so!0x10", BD_CUT_NO_FILE, "libx.so"));
}

TEST(a_rebuild_is_advised_only_for_a_native_file_at_fault)
{
	assert_true(cut_says("java", "libx.so!f;libjvm.so!g", BD_CUT_NO_UNWIND_INFO,
			     "build libx.so with -fasynchronous-unwind-tables"));
	assert_false(cut_says("app", "libjvm.so!f", BD_CUT_NO_UNWIND_INFO, "-fasync"));
	assert_false(cut_says("java", "stub_[j];libx.so!f", BD_CUT_NO_UNWIND_INFO, "-fasync"));
}

TEST(each_runtime_is_told_its_own_flag)
{
	assert_true(cut_says("java", "f_[j]", BD_CUT_GENERATED, "PreserveFramePointer"));
	assert_true(
		cut_says("main", "f_[j];libjvm.so!g", BD_CUT_GENERATED, "PreserveFramePointer"));
	assert_true(cut_says("php8.2", "f_[j]", BD_CUT_GENERATED, "opcache.jit"));
	assert_true(cut_says("phpstorm", "f_[j]", BD_CUT_GENERATED, "have the runtime"));
}

TEST(no_flag_is_advised_for_a_runtime_that_is_read)
{
	struct advice advice =
		advice_for("java", "[java]!f_[j];libjvm.so!g", BD_CUT_GENERATED, false);

	assert_string_equal(advice.cuts[BD_CUT_GENERATED], "");
}

TEST(debug_packages_are_not_advised_for_an_interpreter)
{
	struct advice ruby = advice_for("app", "main;libruby-3.1.so!0x10", BD_CUT_NONE, false);
	struct advice php = advice_for("app", "main;opcache.so!0x10", BD_CUT_NONE, false);
	struct advice other = advice_for("ruby", "main;libz.so!0x10", BD_CUT_NONE, false);
	struct advice named = advice_for("app", "main;work", BD_CUT_NONE, false);

	assert_non_null(strstr(ruby.unnamed_in_files, "none of the Ruby program's"));
	assert_null(strstr(ruby.unnamed_in_files, "install"));
	assert_non_null(strstr(php.unnamed_in_files, "none of the PHP program's"));
	assert_non_null(strstr(other.unnamed_in_files, "libz.so; install"));
	assert_string_equal(named.unnamed_in_files, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_user_without_root_is_told_to_be_root),
		cmocka_unit_test(a_rebuild_is_advised_only_for_a_native_file_at_fault),
		cmocka_unit_test(each_runtime_is_told_its_own_flag),
		cmocka_unit_test(no_flag_is_advised_for_a_runtime_that_is_read),
		cmocka_unit_test(debug_packages_are_not_advised_for_an_interpreter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
