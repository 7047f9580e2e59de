/* When a threshold fires, and when it is armed again. */
#include <math.h>

#include "command/trigger/latch.h"
#include "support/test.h"

/* `firings` has a character for each level: '!' where it fires. */
static void expect(double threshold, const double *levels, const char *firings)
{
	struct latch latch = {0};
	char got[32] = "";

	for (size_t i = 0; firings[i]; i++)
		got[i] = latch_read(&latch, levels[i], threshold) ? '!' : '.';
	assert_string_equal(got, firings);
}

static void a_level_that_stays_high_or_hovers_fires_once(void **state)
{
	(void)state;
	expect(80, (double[]){90, 90, 90, 90}, "!...");
	expect(80, (double[]){80, 81, 79, 79, 79, 81, 61, 61, 81}, ".!.......");
}

static void two_low_readings_in_a_row_arm_it_again(void **state)
{
	(void)state;
	expect(80, (double[]){90, 60, 0, 90}, "!..!");
	expect(80, (double[]){90, 0, 90, 0, 70, 0, 90}, "!......");
	expect(0, (double[]){0, 1, 1, 0, 0, 1}, ".!...!");
}

static void a_missing_reading_changes_nothing(void **state)
{
	(void)state;
	expect(80, (double[]){NAN, 90, NAN, NAN, 90, 0, NAN, 0, 90}, ".!......!");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_level_that_stays_high_or_hovers_fires_once),
		cmocka_unit_test(two_low_readings_in_a_row_arm_it_again),
		cmocka_unit_test(a_missing_reading_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
