/* Text from outside becomes one printable line, in names, errors and the log alike. */
#include <locale.h>
#include <stdio.h>
#include <wchar.h>
#include <wctype.h>

#include "base/error.h"
#include "base/text.h"
#include "support/test.h"

static void assert_cleans(const char *text, size_t capacity, const char *expected)
{
	char out[64];

	assert_int_equal(text_clean(out, capacity, text, strlen(text)), strlen(expected));
	assert_string_equal(out, expected);
}

TEST(printable_text_is_unchanged)
{
	assert_cleans("a <b> \\ é 語 🔥", 64, "a <b> \\ é 語 🔥");
}

TEST(what_could_steer_a_terminal_or_break_a_line_is_escaped)
{
	assert_cleans("\x1b[2J\r\n\x7f", 64, "\\x1b[2J\\x0d\\x0a\\x7f");
	assert_cleans("\xc2\x9b", 64, "\\xc2\\x9b");
	assert_cleans("\xe2\x80\xa8", 64, "\\xe2\\x80\\xa8");
	assert_cleans("\xe2\x80\xae", 64, "\\xe2\\x80\\xae");
}

TEST(what_is_not_utf8_is_escaped)
{
	assert_cleans("\xc0\xaf", 64, "\\xc0\\xaf");
	assert_cleans("\xed\xa0\x80", 64, "\\xed\\xa0\\x80");
	assert_cleans("\xf4\x90\x80\x80", 64, "\\xf4\\x90\\x80\\x80");
	assert_cleans("\xe8\xaa", 64, "\\xe8\\xaa");
}

TEST(a_cut_splits_no_character_and_no_escape)
{
	assert_cleans("a語", 4, "a");
	assert_cleans("a語", 5, "a語");
	assert_cleans("a\n", 5, "a");
	assert_cleans("a", 1, "");
}

TEST(any_bytes_become_text_that_libc_decodes_and_that_stays_the_same)
{
	static const uint8_t alphabet[] = {0,	 '\n', 'a',  0x80, 0x9f, 0xa0, 0xae,
					   0xbf, 0xc2, 0xe0, 0xe2, 0xed, 0xf0, 0xf4};
	uint64_t seed = 1;

	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	for (int round = 0; round < 50000; round++) {
		size_t capacity = 1 + random_below(&seed, 48), length, characters;
		char bytes[12], once[48], twice[48];
		wchar_t wide[48];

		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = (char)alphabet[random_below(&seed, sizeof(alphabet))];
		length = text_clean(once, capacity, bytes, sizeof(bytes));
		assert_true(length < capacity && length == strlen(once));
		characters = mbstowcs(wide, once, ARRAY_SIZE(wide));
		assert_in_range(characters, 0, length);
		for (size_t i = 0; i < characters; i++)
			assert_false(iswcntrl(wide[i]));
		text_clean(twice, sizeof(twice), once, length);
		assert_string_equal(twice, once);
	}
}

TEST(text_is_measured_in_columns_whatever_the_locale)
{
	struct text_character wide = text_character_at("語x");

	assert_non_null(setlocale(LC_CTYPE, "C"));
	assert_int_equal(text_width(""), 0);
	assert_int_equal(text_width("größe…"), 6);
	assert_int_equal(text_width("a語🔥"), 5);
	assert_int_equal(text_width("e\u0301"), 1);
	assert_int_equal(text_width("\xe8\xaa"), 2);
	assert_true(wide.code == L'語' && wide.size == 3 && wide.width == 2);
	assert_int_equal(MB_CUR_MAX, 1);
}

TEST(prefixes_suffixes_and_base_names)
{
	assert_true(text_starts_with("libc.so", "lib") && !text_starts_with("li", "lib"));
	assert_true(text_ends_with("libc.so", ".so") && !text_ends_with("so", ".so"));
	assert_string_equal(path_base("/usr/lib/libc.so"), "libc.so");
	assert_string_equal(path_base("[vdso]"), "[vdso]");
}

TEST(an_error_is_one_line_that_fits)
{
	struct bd_error error;

	assert_int_equal(fail(NULL, -EIO, "nobody asked"), -EIO);
	assert_int_equal(fail(&error, -ENOENT, "%s: %s", "a\nb", errno_text(-ENOENT)), -ENOENT);
	assert_int_equal(error.code, -ENOENT);
	assert_string_equal(error.message, "a\\x0ab: No such file or directory");
	assert_int_equal(fail(&error, -EIO, "%5000d", 1), -EIO);
	assert_int_equal(strlen(error.message), sizeof(error.message) - 1);
	assert_string_equal(errno_text(-99999), "Unknown error");
}

static void remember(void *context, enum bd_log_level level, const char *message)
{
	snprintf(context, 64, "%d %s", level, message);
}

TEST(a_log_line_is_clean_and_needs_no_listener)
{
	char heard[64] = "";
	const struct logger log = {remember, heard}, deaf = {0};

	log_warning(NULL, "unheard");
	log_warning(&deaf, "unheard");
	log_notice(&log, "name %s", "\x1b");
	assert_string_equal(heard, "1 name \\x1b");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(printable_text_is_unchanged),
		cmocka_unit_test(what_could_steer_a_terminal_or_break_a_line_is_escaped),
		cmocka_unit_test(what_is_not_utf8_is_escaped),
		cmocka_unit_test(a_cut_splits_no_character_and_no_escape),
		cmocka_unit_test(any_bytes_become_text_that_libc_decodes_and_that_stays_the_same),
		cmocka_unit_test(text_is_measured_in_columns_whatever_the_locale),
		cmocka_unit_test(prefixes_suffixes_and_base_names),
		cmocka_unit_test(an_error_is_one_line_that_fits),
		cmocka_unit_test(a_log_line_is_clean_and_needs_no_listener),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
