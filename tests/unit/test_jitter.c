/* Jittered periods and thinning, against loops that are played in arithmetic. */
#include "support/test.h"

#include "base/hash.h"
#include "base/util.h"
#include "capture/jitter.h"
#include "shared/thinning.h"

#define TENTHS 10
#define SAMPLES 2000

/* Each tenth of the loop must get its share, and the samples must add up to the span. */
static void assert_even(struct jittered_rate rate, uint64_t period, uint64_t loop, uint64_t seed)
{
	struct thinning thinning = {0};
	uint64_t hits[TENTHS] = {0}, kept = 0;

	for (uint64_t at = rate.period; at <= SAMPLES * period; at += rate.period) {
		if (!thinning_keeps(&thinning, 1, rate.discard_share, hash_pair(seed, at)))
			continue;
		hits[at % loop * TENTHS / loop]++;
		kept++;
	}
	assert_in_range(kept, SAMPLES - 2, SAMPLES + 2);
	for (size_t i = 0; i < TENTHS; i++)
		assert_in_range(hits[i], SAMPLES / TENTHS * 3 / 4, SAMPLES / TENTHS * 5 / 4);
}

TEST(a_clock_covers_loops_of_its_own_period_and_of_round_ones)
{
	static const uint64_t rates[] = {1, 49, 50, 60, 97, 100, 250, 997, 1000, 4000, 10000};

	for (uint64_t seed = 0; seed < 20 * ARRAY_SIZE(rates); seed++) {
		uint64_t period = NS_PER_S / rates[seed % ARRAY_SIZE(rates)];
		const uint64_t loops[] = {period,    period / 2,     2 * period,   10 * period,
					  NS_PER_MS, 10 * NS_PER_MS, NS_PER_S / 60};
		struct jittered_rate rate = jitter_clock(period, CLOCK_PERIOD_MIN, seed);

		assert_in_range(rate.period, period * 91 / 100, period * 98 / 100);
		for (size_t i = 0; i < ARRAY_SIZE(loops); i++)
			assert_even(rate, period, loops[i], seed);
	}
}

TEST(a_clock_stays_within_the_kernel_s_limit)
{
	struct jittered_rate at_limit = jitter_clock(10000, 10000, 1);

	assert_int_equal(at_limit.period, 10000);
	assert_int_equal(at_limit.discard_share, 0);
	assert_int_equal(jitter_clock(10000, 20000, 1).period, 10000);
	assert_in_range(jitter_clock(1003009, 1000000, 1).period, 1000000, 1003009);
}

TEST(a_count_covers_loops_of_its_own_period)
{
	static const uint64_t periods[] = {10, 20, 50, 100, 1000, 10000, 1000000, 1ULL << 40};

	for (size_t i = 0; i < ARRAY_SIZE(periods); i++)
		assert_even(jitter_count(periods[i]), periods[i], periods[i], i);
	for (uint64_t period = 2; period < 8; period++)
		assert_even(jitter_count(period), period, 10 * period, period);
	assert_int_equal(jitter_count(1).period, 1);
	assert_int_equal(jitter_count(1).discard_share, 0);
	assert_in_range(jitter_count(INT64_MAX).period, INT64_MAX / 10 * 9, INT64_MAX);
}

TEST(a_short_period_favours_no_place_in_its_loop)
{
	for (uint64_t period = 2; period < 8; period++) {
		struct jittered_rate rate = jitter_count(period);
		struct thinning thinning = {0};
		uint64_t hits[8] = {0};

		for (uint64_t at = 0; at < SAMPLES * period * period; at += rate.period)
			hits[at % period] += thinning_keeps(&thinning, 1, rate.discard_share, at);
		for (size_t i = 0; i < period; i++)
			assert_in_range(hits[i], SAMPLES * 9 / 10, SAMPLES * 11 / 10);
	}
}

TEST(a_counter_s_frequency_covers_a_loop_of_its_own_period)
{
	static const uint64_t rates[] = {50, 60, 97, 100, 250, 997, 1000, 4000};
	const struct event_spec cycles = {.attr = {.type = PERF_TYPE_HARDWARE, .freq = 1}};

	for (size_t i = 0; i < ARRAY_SIZE(rates); i++) {
		struct jittered_rate rate = jitter_frequency(rates[i], 100000);

		rate.period = NS_PER_S / rate.period;
		assert_even(rate, NS_PER_S / rates[i], NS_PER_S / rates[i], i);
	}
	assert_int_equal(jitter(&cycles, 100).period, 107);
	assert_int_equal(jitter_frequency(1000, 1000).period, 1000);
	assert_int_equal(jitter_frequency(1000, 1000).discard_share, 0);
}

TEST(one_hit_of_each_period_is_kept_at_any_place)
{
	struct thinning thinning = {0};
	uint64_t hits[TENTHS] = {0};

	for (uint64_t turn = 0; turn < SAMPLES; turn++) {
		int kept = 0;

		for (uint64_t i = 0; i < TENTHS; i++) {
			int keeps = thinning_keeps(&thinning, TENTHS, 0, turn * TENTHS + i);

			hits[i] += keeps;
			kept += keeps;
		}
		assert_int_equal(kept, 1);
	}
	for (size_t i = 0; i < TENTHS; i++)
		assert_in_range(hits[i], SAMPLES / TENTHS * 3 / 4, SAMPLES / TENTHS * 5 / 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_clock_covers_loops_of_its_own_period_and_of_round_ones),
		cmocka_unit_test(a_clock_stays_within_the_kernel_s_limit),
		cmocka_unit_test(a_count_covers_loops_of_its_own_period),
		cmocka_unit_test(a_short_period_favours_no_place_in_its_loop),
		cmocka_unit_test(a_counter_s_frequency_covers_a_loop_of_its_own_period),
		cmocka_unit_test(one_hit_of_each_period_is_kept_at_any_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
