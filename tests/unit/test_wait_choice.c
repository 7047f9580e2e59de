/* The weights of sampled waits, for patterns that a choice could fall into step with. */
#include "support/test.h"

#include <math.h>

#include "base/util.h"

static uint64_t random_seed = 1ULL << 32;

static uint32_t bpf_get_prandom_u32(void)
{
	return random_below(&random_seed, 1ULL << 32);
}

#include "waits/choice.bpf.h"

#define KINDS 4
#define THREADS 2000
#define WAITS 300
#define THRESHOLD (1ULL << THRESHOLD_SHIFT)

/* Each is gone through again and again. */
static const uint64_t patterns[][KINDS] = {
	{20000, 1000000, 20000, 1000000},
	{THRESHOLD / 8, THRESHOLD / 8, THRESHOLD / 4, THRESHOLD / 2},
	{3000, 5000, 7000, 11000},
	{2000, 900000, THRESHOLD, 30000000},
};

typedef uint64_t weigh_fn(struct wait_history *history, uint64_t length, uint32_t level);

static uint64_t weigh_blindly(struct wait_history *history, uint64_t length, uint32_t level)
{
	uint32_t sample_period = period_for_next_wait(history, level);

	note_length(history, length);
	return bpf_get_prandom_u32() % sample_period ? 0 : sample_period * length;
}

/* Many short lives, so that a bias at the start or the end of one would show too. */
static void assert_unbiased(weigh_fn *weigh, const uint64_t *pattern, uint32_t highest_level)
{
	double sums[KINDS] = {0}, squares[KINDS] = {0};

	for (int thread = 0; thread < THREADS; thread++) {
		struct wait_history history = {0};
		double errors[KINDS] = {0};

		for (int i = 0; i < WAITS; i++) {
			uint64_t length = pattern[i % KINDS];
			uint64_t weight = weigh(&history, length, i / 7 % (highest_level + 1));

			errors[i % KINDS] += (double)weight - (double)length;
		}
		for (int kind = 0; kind < KINDS; kind++) {
			sums[kind] += errors[kind];
			squares[kind] += errors[kind] * errors[kind];
		}
	}
	for (int kind = 0; kind < KINDS; kind++)
		assert_true(fabs(sums[kind]) <= 4.5 * sqrt(squares[kind]));
}

static uint64_t weigh_at_the_end(struct wait_history *history, uint64_t length, uint32_t level)
{
	return weigh_ended_wait(history, length, level);
}

TEST(each_kind_of_wait_gets_its_own_time_under_any_load)
{
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		for (uint32_t level = 0; level <= 6; level += 3) {
			assert_unbiased(weigh_at_the_end, patterns[i], level);
			assert_unbiased(weigh_blindly, patterns[i], level);
		}
	}
}

TEST(a_long_wait_weighs_its_length_and_a_total_stays_within_the_threshold)
{
	struct wait_history history = {0};
	uint64_t waited = 0, weighed = 0;

	for (int i = 0; i < 100000; i++) {
		uint64_t length =
			random_below(&random_seed, 2ULL << random_below(&random_seed, 24));
		uint64_t weight = weigh_ended_wait(&history, length, 0);

		if (length >= THRESHOLD)
			assert_int_equal(weight, length);
		waited += length;
		weighed += weight;
		assert_in_range(weighed + THRESHOLD, waited, waited + 2 * THRESHOLD);
	}
}

TEST(a_cpu_keeps_to_its_budget_however_many_threads_wait)
{
	static struct wait_history histories[10000];
	uint64_t stacks = 0, turn = 0;
	__u64 busy_until = 0;

	for (uint64_t now = 0; now < 4 * NS_PER_S; now += 10 * NS_PER_US) {
		struct wait_history *history = &histories[turn++ % ARRAY_SIZE(histories)];

		if (weigh_ended_wait(history, 100 * NS_PER_MS, load_level(busy_until, now))) {
			spend_budget(&busy_until, now, 2 * KIB);
			stacks++;
		}
	}
	assert_in_range(stacks, 4 * 3000, 4 * 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kind_of_wait_gets_its_own_time_under_any_load),
		cmocka_unit_test(
			a_long_wait_weighs_its_length_and_a_total_stays_within_the_threshold),
		cmocka_unit_test(a_cpu_keeps_to_its_budget_however_many_threads_wait),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
