/* Folded stacks are read however they were saved, and our own come back exactly. */
#include "support/test.h"

#include "base/util.h"
#include "support/profiles.h"
#include "support/recordings.h"

static char *refolded(const char *text, size_t size, const char *says)
{
	struct read_result result = read_bytes(text, size);
	char *folded;

	if (result.code || (*says ? !strstr(result.message, says) : *result.message))
		fail_msg("expected '%s', got '%s'", says, result.message);
	assert_sound_profile(result.profile);
	folded = written_profile(result.profile, (struct bd_write_options){0}, NULL);
	bd_profile_destroy(result.profile);
	return folded;
}

static void assert_reads(const char *text, const char *expected, const char *warning)
{
	AUTO_FREE char *folded = refolded(text, strlen(text), warning);

	assert_string_equal(folded, expected);
}

static void assert_refused(const char *text, const char *cause)
{
	struct read_result result = read_bytes(text, strlen(text));

	if (!result.code || !strstr(result.message, cause))
		fail_msg("for '%s': expected '%s', got '%s'", text, cause, result.message);
}

TEST(our_own_output_comes_back_exactly)
{
	for (uint64_t seed = 1; seed <= 30; seed++) {
		struct random_shape shape = {500, 200, 1 + seed % 3, seed % 2};
		struct bd_profile *profile = build_random_profile(seed, &shape);
		AUTO_FREE char *folded = NULL;

		for (const char *const *name = hostile_names; *name; name++) {
			build_samples(profile, "", .comm = *name);
			build_samples(profile, "main", .comm = *name);
		}
		folded = written_profile(profile, (struct bd_write_options){0}, NULL);
		assert_reads(folded, folded, "");
		bd_profile_destroy(profile);
	}
}

TEST(suffixes_and_brackets_mean_what_we_mean_by_them)
{
	const char text[] = "app;[truncated];f;g_[i];[libm.so+0x1a40];[unknown];h_[j];sys_[k] 7\n";
	struct read_result result = read_bytes(text, strlen(text));
	struct bd_quality quality = {.size = sizeof(quality)};
	AUTO_FREE char *outer =
		written_profile(result.profile, (struct bd_write_options){.no_inline = true}, NULL);

	assert_string_equal(outer,
			    "app;[truncated];f;[libm.so+0x1a40];[unknown];h_[j];sys_[k] 7\n");
	bd_profile_quality(result.profile, &quality);
	assert_int_equal(quality.stacks[BD_CUT_UNSPECIFIED], 1);
	assert_int_equal(quality.frames_named, 3);
	assert_int_equal(quality.frames_unnamed, 1);
	assert_int_equal(quality.frames_unmapped, 1);
	bd_profile_destroy(result.profile);
}

TEST(several_events_stay_apart)
{
	const char text[] = "cpu-clock;app;f 3\noff-cpu;app;g 900\nsched:sched_switch;app;g 1\n";
	struct read_result result = read_bytes(text, strlen(text));

	assert_int_equal(result.profile->events.count, 3);
	assert_int_equal(result.profile->events.items[1].unit, UNIT_MICROSECONDS);
	bd_profile_destroy(result.profile);
	assert_reads("wall;main 1\nbash;main 2\n", "bash;main 2\nwall;main 1\n", "");
}

TEST(editors_change_nothing)
{
	static const char *const forms[] = {
		"a;b 1\r\na;c d 20\r\n",
		"a;b 1\ra;c d 20\r",
		"a;b 1\na;c d 20",
		"\357\273\277a;b 1\n\357\273\277a;c d 20\n\032",
		"\n# made by hand 3\n  a;b\t1  \n\n \t\na;c d   20\n",
		"\"a;b 1\"\n\"a;c d 20\"\n",
		"a;c d 15\na;;b; 1.000\na;c d +5\na;nothing 0\n",
		"a;b 1e0\na;c d 2.0E+01\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		assert_reads(forms[i], "a;b 1\na;c d 20\n", "");
}

TEST(utf16_is_read_in_either_order_if_it_has_a_mark)
{
	const uint16_t text[] = u"\ufeffmain;caf\u00e9;\u65e5\U0001f525 12\r\nmain;other 3\r\n";

	for (int form = 0; form < 4; form++) {
		char bytes[sizeof(text)];
		size_t size = 0;
		AUTO_FREE char *folded = NULL;

		for (size_t i = form & 1; text[i]; i++) {
			bytes[size++] = (char)(form & 2 ? text[i] >> 8 : text[i]);
			bytes[size++] = (char)(form & 2 ? text[i] : text[i] >> 8);
		}
		if (form & 1) {
			assert_non_null(
				strstr(read_bytes(bytes, size).message, "no byte order mark"));
			continue;
		}
		folded = refolded(bytes, size, "");
		assert_string_equal(folded, "main;caf\u00e9;\u65e5\U0001f525 12\nmain;other 3\n");
	}
}

TEST(other_tools_output_is_understood)
{
	assert_reads("run_[j];a_[0];b_[1];c_[i] 2\n", "[unnamed];run_[j];a_[j];b_[j];c_[j] 2\n",
		     "");
	assert_reads("<module> (a.py:1);f (a.py:12) 5\n 2\n",
		     "<module> (a.py:1);f (a.py:12) 5\n[unnamed] 2\n", "");
	assert_reads("t;sleep;--;waker_[w] 9\n", "t;sleep;--;waker 9\n", "");
	assert_reads("t;latin \xe9 1\n", "t;latin \\xe9 1\n", "");
}

TEST(fractions_are_scaled_and_not_lost)
{
	assert_reads("a;b 0.25\na;c 2\n", "a;b 250\na;c 2000\n", "multiplied by 1000");
	assert_reads("a;b 1e-5\na;c 0.5\n", "a;b 10\na;c 500000\n", "multiplied by 1000000");
	assert_reads("a;b 4000000000000000001\n", "a;b 4000000000000000001\n", "");
}

TEST(what_is_skipped_is_said)
{
	assert_reads("Tracing... Hit Ctrl-C to end.\na;b 1\na;c\n", "a;b 1\n",
		     "skipped 2 lines with no count, starting at line 1");
}

TEST(what_is_not_folded_stacks_is_refused_with_its_cause)
{
	assert_refused("", "is empty");
	assert_refused("# only\n\n", "holds no stacks");
	assert_refused("hello\nworld\n", "line 1 is not like");
	assert_refused("a;b nan\n", "line 1 is not like");
	assert_refused("a;b 1\na;c 1,234\n", "line 2: cannot take '1,234'");
	assert_refused("a;b -3\n", "line 1: cannot take '-3'");
	assert_refused("a;b 1e30\n", "too large");
	assert_refused("a;b 1 2\na;c 3 4\n", "differential");
	assert_refused("PERFILE2h", "perf script");
	assert_refused("<!doctype html>\n<p>a 1\n", "it is a page");
	assert_refused("\x1f\x8b\x08junk", "gzip");
}

TEST(random_text_gives_a_sound_profile_or_an_error)
{
	static const char *const pieces[] = {";",    ";",    " ",	    " 1\n",	" 2.5\n",
					     "_[i]", "_[k]", "\\x20",	    "_\\x5b",	"]",
					     "[",    "+0x1", "[truncated]", "a",	"7",
					     "\"",   "\r",   "\xff",	    "off-cpu;", "cycles;"};
	size_t opened = 0;

	for (uint64_t seed = 0; seed < 3000 << 8; seed = (seed | 255) + 1) {
		char text[512], *end = text;
		struct read_result result;

		for (int i = 0; i < 30; i++)
			end = stpcpy(end, pieces[random_below(&seed, ARRAY_SIZE(pieces))]);
		result = read_bytes(text, end - text);
		if (result.profile)
			assert_sound_profile(result.profile);
		opened += !result.code;
		bd_profile_destroy(result.profile);
	}
	assert_true(opened > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(our_own_output_comes_back_exactly),
		cmocka_unit_test(suffixes_and_brackets_mean_what_we_mean_by_them),
		cmocka_unit_test(several_events_stay_apart),
		cmocka_unit_test(editors_change_nothing),
		cmocka_unit_test(utf16_is_read_in_either_order_if_it_has_a_mark),
		cmocka_unit_test(other_tools_output_is_understood),
		cmocka_unit_test(fractions_are_scaled_and_not_lost),
		cmocka_unit_test(what_is_skipped_is_said),
		cmocka_unit_test(what_is_not_folded_stacks_is_refused_with_its_cause),
		cmocka_unit_test(random_text_gives_a_sound_profile_or_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
