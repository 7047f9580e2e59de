/* Comparing profiles: what matches what, and how often chance is taken for change. */
#include <stdio.h>

#include "support/test.h"

#include "analysis/gate.h"
#include "analysis/stable_name.h"
#include "base/util.h"
#include "support/profiles.h"

#define FUNCTIONS 60
#define RUNS 200

/* As two runs of a command. Destroys both profiles. */
static struct diff compared(struct bd_profile *before, struct bd_profile *after, bool normalize)
{
	struct diff_options options = {.normalize = normalize, .run_variation = 0.03};
	struct diff diff;

	before->info.ending = after->info.ending = BD_ENDING_EXIT;
	assert_int_equal(diff_init(&diff, before, after, &options, NULL), 0);
	bd_profile_destroy(before);
	bd_profile_destroy(after);
	return diff;
}

static const struct diff_function *function_named(const struct diff *diff, const char *name)
{
	for (size_t i = 0; i < diff->functions.count; i++) {
		if (strcmp(diff_name(diff, i), name) == 0)
			return &diff->functions.items[i];
	}
	fail_msg("no function '%s'", name);
	abort();
}

static void assert_ms(const struct diff_change *change, double before, double after)
{
	assert_float_equal(change->before / NS_PER_MS, before, 1e-3);
	assert_float_equal(change->after / NS_PER_MS, after, 1e-3);
}

TEST(names_lose_what_builds_add)
{
	static const char *const pairs[][2] = {
		{"f.isra.0", "f"},
		{"f.constprop.12.part.3.cold", "f"},
		{"f.cold", "f"},
		{"f.cold.1", "f"},
		{"f.llvm.1234567890123456789", "f"},
		{"f.lto_priv.0", "f"},
		{"f.__uniq.1234.llvm.5", "f"},
		{"ns::f(int, ...) [clone .isra.0] [clone .cold]", "ns::f(int, ...)"},
		{"a::b (.llvm.99)", "a::b"},
		{"core::fmt::write::h0123456789abcdef", "core::fmt::write"},
		{"core::fmt::write::h0123456789abcdef.llvm.7", "core::fmt::write"},
		{"_ZN4core3fmt5write17h0123456789abcdefE", "_ZN4core3fmt5writeE"},
		{"<std[e28293b1aa0f68bd]::A as core[9f3a1c0b2d4e]::B>::c",
		 "<std::A as core::B>::c"},
		{"Main$$Lambda$14/0x0000000800c03000.run", "Main$$Lambda.run"},
		{"Main$$Lambda.0x00007f1234.apply", "Main$$Lambda.apply"},
		/* These are other functions' whole names. */
		{"main.main.func1"},
		{"main.part"},
		{"net/http.cold"},
		{"Store.get.cold"},
		{"f.coldest"},
		{"a::handle"},
		{"operator[]"},
		{".cold"},
		{"f.isra."},
		{""},
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		AUTO_FREE char *name = strdup(pairs[i][0]);

		stable_name(name);
		assert_string_equal(name, pairs[i][1] ?: pairs[i][0]);
	}
}

TEST(two_builds_make_one_tree_and_what_vanished_stays_in_it)
{
	static const struct {
		const char *name;
		uint32_t depth;
		double before, after;
	} expected[] = {{"all", 0, 37, 51}, {"main", 1, 37, 51}, {"new", 2, 0, 5},
			{"old", 2, 7, 0},   {"work", 2, 30, 46}, {"leaf", 3, 20, 40}};
	struct bd_profile *before = build_profile(), *after = build_profile();
	struct diff diff;
	uint32_t at = 0;

	build_samples(before, "main;work.isra.0;leaf_[i]", .count = 20, .comm = "app-old");
	build_samples(before, "main;work.isra.0", .count = 10, .comm = "app-old");
	build_samples(before, "main;old", .count = 7, .comm = "app-old");
	build_samples(after, "main;work;work.part.1;leaf", .count = 40, .comm = "app-new");
	build_samples(after, "main;work.cold", .count = 6, .comm = "app-new");
	build_samples(after, "main;new", .count = 5, .comm = "app-new");
	diff = compared(before, after, false);
	assert_int_equal(diff.tree.nodes.count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		const struct call_node *node = &diff.tree.nodes.items[at];

		assert_string_equal(diff_name(&diff, node->key), expected[i].name);
		assert_int_equal(node->depth, expected[i].depth);
		assert_ms(&diff.of_node.items[at].total, expected[i].before, expected[i].after);
		at = node->first_child ?: node->next_sibling;
	}
	assert_ms(&function_named(&diff, "work")->self, 10, 6);
	diff_deinit(&diff);
}

TEST(recursion_counts_once_and_rates_and_losses_are_made_up_for)
{
	struct bd_profile *before = build_profile(), *after = build_profile();
	struct diff diff;

	build_samples(before, "f;g;f", .count = 1000);
	build_samples(after, "f;g;f", .count = 80);
	after->events.items[0].period *= 10;
	after->events.items[0].ledger.overwritten = 20;
	diff = compared(before, after, false);
	assert_ms(&function_named(&diff, "f")->total, 1000, 1000);
	assert_float_equal(diff.after.lost, 0.2, 1e-6);
	diff_deinit(&diff);
}

TEST(unnamed_frames_match_by_offset_only_within_one_build)
{
	for (int rebuilt = 0; rebuilt < 2; rebuilt++) {
		struct bd_profile *before = build_profile(), *after = build_profile();
		struct diff diff;

		build_samples(before, "libm.so!0x1000;libm.so!0x2000", .count = 3);
		build_samples(after, "libm.so!0x2000", .count = 4);
		if (rebuilt)
			after->modules.items[1].build_id = strings_intern(&after->strings, "abcd");
		diff = compared(before, after, false);
		assert_ms(&function_named(&diff, rebuilt ? "[libm.so]" : "[libm.so+0x2000]")->self,
			  3, 4);
		diff_deinit(&diff);
	}
}

static double uniform(uint64_t *seed)
{
	return ((double)random_below(seed, 1ULL << 40) + 0.5) / 0x1p40;
}

static double normal(uint64_t *seed)
{
	double radius = sqrt(-2 * log(uniform(seed)));

	return radius * cos(2 * M_PI * uniform(seed));
}

struct run {
	double period_ms, slowdown, third_slowdown, variation;
};

/* About 4.7 s in functions of falling weight, in bursts too short to take two samples in a row. */
static struct bd_profile *simulate(uint64_t *seed, struct run run)
{
	struct bd_profile *profile = build_profile();

	profile->events.items[0].period = (uint64_t)(run.period_ms * NS_PER_MS);
	for (int i = 1; i <= FUNCTIONS; i++) {
		double ms = 1000.0 / i * (1 + run.slowdown + (i == 3 ? run.third_slowdown : 0));
		uint64_t count = 0;
		char stack[32];

		ms *= 1 + run.variation * normal(seed);
		while ((ms += run.period_ms * log(uniform(seed))) > 0)
			count++;
		snprintf(stack, sizeof(stack), "main;f%d", i);
		if (count)
			build_samples(profile, stack, .weight = count);
	}
	return profile;
}

struct outcomes {
	unsigned int with_any_change, with_third_changed, verdicts[VERDICTS];
};

static struct outcomes repeat(struct run first, struct run second, bool normalize, double limit)
{
	struct outcomes outcomes = {0};
	uint64_t seed = 1;

	for (int i = 0; i < RUNS; i++) {
		struct bd_profile *before = simulate(&seed, first);
		struct diff diff = compared(before, simulate(&seed, second), normalize);
		bool any = false;

		for (size_t j = 1; j < diff.functions.count; j++)
			any |= diff_is_significant(&diff.functions.items[j].self) ||
			       diff_is_significant(&diff.functions.items[j].total);
		outcomes.with_any_change += any;
		outcomes.with_third_changed +=
			diff_is_significant(&function_named(&diff, "f3")->self);
		outcomes.verdicts[gate_judge(&diff, limit).verdict]++;
		diff_deinit(&diff);
	}
	return outcomes;
}

TEST(like_runs_show_no_change_at_any_pair_of_rates)
{
	static const double periods[][2] = {{1, 1}, {10, 10}, {1, 10}, {10, 1}, {0.1, 0.1}};

	for (size_t i = 0; i < ARRAY_SIZE(periods); i++) {
		struct run first = {periods[i][0], .variation = 0.03};
		struct run second = {periods[i][1], .variation = 0.03};

		assert_in_range(repeat(first, second, i % 2, 0.1).with_any_change, 0, RUNS / 50);
	}
}

TEST(a_function_that_doubled_stands_out)
{
	struct outcomes doubled =
		repeat((struct run){1, 0, 0, 0.03}, (struct run){1, 0, 1, 0.03}, false, 0.1);

	assert_int_equal(doubled.with_third_changed, RUNS);
}

TEST(the_gate_fails_a_slower_program_and_passes_a_second_run)
{
	const struct run usual = {1, 0, 0, 0.03}, slower = {1, 0.2, 0, 0.03},
			 sparse = {100, 0, 0, 0};

	assert_int_equal(repeat(usual, usual, false, 0.1).verdicts[VERDICT_PASS], RUNS);
	assert_int_equal(repeat(usual, slower, false, 0.1).verdicts[VERDICT_REGRESSION], RUNS);
	assert_int_equal(repeat(slower, usual, false, 0.1).verdicts[VERDICT_PASS], RUNS);
	assert_in_range(repeat(sparse, sparse, false, 0.1).verdicts[VERDICT_REGRESSION], 0,
			RUNS / 40);
	assert_true(repeat(sparse, sparse, false, 0.1).verdicts[VERDICT_TOO_FEW_SAMPLES] >
		    RUNS / 2);
}

TEST(normalized_the_gate_looks_at_shares)
{
	const struct run usual = {1, 0, 0, 0.03}, slower = {1, 0.2, 0, 0.03},
			 lopsided = {1, 0, 3, 0.03};

	assert_int_equal(repeat(usual, slower, true, 0.05).verdicts[VERDICT_PASS], RUNS);
	assert_int_equal(repeat(usual, lopsided, true, 0.05).verdicts[VERDICT_REGRESSION], RUNS);
}

static enum verdict verdict_on(unsigned int first, unsigned int second, int incomplete_side)
{
	struct bd_profile *sides[] = {build_profile(), build_profile()};
	enum verdict verdict;
	struct diff diff;

	build_samples(sides[0], "main", .count = first);
	if (second)
		build_samples(sides[1], "main", .count = second);
	if (incomplete_side >= 0)
		sides[incomplete_side]->info.incomplete = true;
	diff = compared(sides[0], sides[1], false);
	verdict = gate_judge(&diff, 0.1).verdict;
	diff_deinit(&diff);
	return verdict;
}

TEST(an_unbroken_run_is_timed_exactly_and_a_broken_one_never_passes)
{
	assert_int_equal(verdict_on(100, 101, -1), VERDICT_PASS);
	assert_int_equal(verdict_on(100, 120, -1), VERDICT_REGRESSION);
	assert_int_equal(verdict_on(10, 12, -1), VERDICT_TOO_FEW_SAMPLES);
	assert_int_equal(verdict_on(1000, 3, -1), VERDICT_TOO_FEW_SAMPLES);
	assert_int_equal(verdict_on(1000, 0, -1), VERDICT_TOO_FEW_SAMPLES);
	assert_int_equal(verdict_on(1000, 500, 1), VERDICT_INCOMPLETE);
	assert_int_equal(verdict_on(500, 1000, 0), VERDICT_INCOMPLETE);
	assert_int_equal(verdict_on(500, 1000, 1), VERDICT_REGRESSION);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_lose_what_builds_add),
		cmocka_unit_test(two_builds_make_one_tree_and_what_vanished_stays_in_it),
		cmocka_unit_test(recursion_counts_once_and_rates_and_losses_are_made_up_for),
		cmocka_unit_test(unnamed_frames_match_by_offset_only_within_one_build),
		cmocka_unit_test(like_runs_show_no_change_at_any_pair_of_rates),
		cmocka_unit_test(a_function_that_doubled_stands_out),
		cmocka_unit_test(the_gate_fails_a_slower_program_and_passes_a_second_run),
		cmocka_unit_test(normalized_the_gate_looks_at_shares),
		cmocka_unit_test(an_unbroken_run_is_timed_exactly_and_a_broken_one_never_passes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
