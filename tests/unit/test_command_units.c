/* Durations, sizes and numbers as people type and read them, and suggestions for typing errors. */
#include "support/test.h"

#include "base/spelling.h"
#include "base/util.h"
#include "command/common/units.h"

struct quantity {
	const char *text;
	uint64_t value;
};

typedef int parse_fn(const char *text, uint64_t *value, struct bd_error *error);

static void assert_parsed(parse_fn *parse, const struct quantity *cases, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t value = 1;

		if (parse(cases[i].text, &value, NULL) != 0 || value != cases[i].value)
			fail_msg("'%s' gave %llu", cases[i].text, (unsigned long long)value);
	}
}

static void assert_refused(parse_fn *parse, const char *const *cases, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct bd_error error = {0};
		uint64_t value;

		if (parse(cases[i], &value, &error) == 0 || !strstr(error.message, cases[i]))
			fail_msg("'%s' gave \"%s\"", cases[i], error.message);
	}
}

TEST(durations_are_exact)
{
	static const struct quantity cases[] = {
		{"30", 30 * NS_PER_S},
		{"30s", 30 * NS_PER_S},
		{"500ms", 500 * NS_PER_MS},
		{"5m", 300 * NS_PER_S},
		{"1h30m", 5400 * NS_PER_S},
		{"0.1", 100 * NS_PER_MS},
		{".5s", 500 * NS_PER_MS},
		{"250us", 250 * NS_PER_US},
		{"0", 0},
		{"1.000000001999", NS_PER_S + 1},
	};

	assert_parsed(parse_duration, cases, ARRAY_SIZE(cases));
}

TEST(ambiguous_durations_are_refused)
{
	static const char *const cases[] = {
		"",    "s",    "-1",   "+1",	   " 1",
		"1 s", "1e3",  "0x10", "1..2",	   ".",
		"5x",  "1h30", "nan",  "9999999d", "99999999999999999999"};

	assert_refused(parse_duration, cases, ARRAY_SIZE(cases));
}

TEST(sizes_are_powers_of_1024)
{
	static const struct quantity cases[] = {
		{"4096", 4096},	   {"512K", 512 * KIB},	 {"512k", 512 * KIB}, {"4M", 4 * MIB},
		{"4MiB", 4 * MIB}, {"1.5M", 1536 * KIB}, {"8G", 8 * GIB},
	};

	assert_parsed(parse_size, cases, ARRAY_SIZE(cases));
}

TEST(ambiguous_sizes_are_refused)
{
	static const char *const cases[] = {"", "K", "-4M", "4X", "4M4K", "4 M", "17179869184G"};

	assert_refused(parse_size, cases, ARRAY_SIZE(cases));
}

TEST(numbers_keep_to_their_range)
{
	uint64_t number;

	assert_int_equal(parse_number("10", 1, 10, &number, NULL), 0);
	assert_int_equal(number, 10);
	assert_int_not_equal(parse_number("11", 1, 10, &number, NULL), 0);
	assert_int_not_equal(parse_number("0", 1, 10, &number, NULL), 0);
	assert_int_not_equal(parse_number("-1", 0, UINT64_MAX, &number, NULL), 0);
	assert_int_not_equal(parse_number("18446744073709551616", 0, UINT64_MAX, &number, NULL), 0);
}

TEST(figures_are_shown_for_people)
{
	assert_string_equal(show_count(999).text, "999");
	assert_string_equal(show_count(1002003).text, "1,002,003");
	assert_string_equal(show_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
	assert_string_equal(show_duration(1500 * NS_PER_MS).text, "1.50 s");
	assert_string_equal(show_duration(125 * NS_PER_S).text, "2 min 05 s");
	assert_string_equal(show_size(1536 * KIB).text, "1.5 MiB");
}

TEST(rounding_never_hides_a_shortfall)
{
	assert_string_equal(show_share(99999, 100000).text, "99.9%");
	assert_string_equal(show_share(1, 100000).text, "<0.1%");
	assert_string_equal(show_share(7, 7).text, "100%");
	assert_string_equal(show_share(0, 0).text, "0%");
}

static const char *nearest(const char *typed)
{
	static const char *const words[] = {"record", "report", "diff", "doctor"};
	struct spelling spelling = spelling_of(typed);

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		spelling_offer(&spelling, words[i]);
	return spelling.nearest ?: "nothing";
}

TEST(the_nearest_word_is_suggested)
{
	assert_string_equal(nearest("recrod"), "record");
	assert_string_equal(nearest("reprot"), "report");
	assert_string_equal(nearest("DIFF"), "diff");
	assert_string_equal(nearest("doc"), "doctor");
	assert_string_equal(nearest("flame"), "nothing");
	assert_string_equal(nearest(""), "nothing");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_are_exact),
		cmocka_unit_test(ambiguous_durations_are_refused),
		cmocka_unit_test(sizes_are_powers_of_1024),
		cmocka_unit_test(ambiguous_sizes_are_refused),
		cmocka_unit_test(numbers_keep_to_their_range),
		cmocka_unit_test(figures_are_shown_for_people),
		cmocka_unit_test(rounding_never_hides_a_shortfall),
		cmocka_unit_test(the_nearest_word_is_suggested),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
