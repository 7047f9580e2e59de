/*
 * The gate, on generated pairs of runs whose true growth is known. A simulated thread runs and
 * sleeps, and a timer samples it, as it would be in each of the ways that a recording can be made.
 */
#include "support/test.h"

#include "analysis/gate.h"
#include "base/util.h"
#include "support/profiles.h"

#define PAIRS 100
#define LIMIT 0.1
/* A regression is at least this large. Between the limit and this, either answer may be right. */
#define LEAST_REGRESSION 0.35
#define RUN_VARIATION 0.02

enum trait {
	SNAPSHOTS = 1 << 0,    /* spans of any two lengths, and otherwise whole commands */
	WALL = 1 << 1,	       /* sleep is measured too, and the regression is more of it */
	UNPRIVILEGED = 1 << 2, /* the regression is in the kernel, which gets no sample */
	UNMEASURED = 1 << 3,   /* and the kernel's count is not known either */
	LOSSY = 1 << 4,	       /* the second run loses a stretch of its samples */
	THROTTLED = 1 << 5,    /* or the kernel takes none in that stretch */
	FILTERED = 1 << 6,     /* to some of the threads */
	UNMARKED = 1 << 7,     /* neither says how it ended, nor what it could not see */
	CRASH = 1 << 8,	       /* the second command fails halfway */
	NO_CHILDREN = 1 << 9,  /* the second leaves out a child, which has half of the work */
};

struct run {
	unsigned int traits;
	bool is_second;
	double growth;
	uint64_t *seed;

	struct bd_profile *profile;
	uint64_t period, now, next_tick, unseen_ns;
	uint64_t gap_start, gap_end, lost, lost_weight;
};

enum {
	STACK_WORK,
	STACK_SLEEP
};

static double uniform(uint64_t *seed)
{
	return ((double)random_below(seed, 1ULL << 40) + 0.5) / 0x1p40;
}

static double normal(uint64_t *seed)
{
	double radius = sqrt(-2 * log(uniform(seed)));

	return radius * cos(2 * M_PI * uniform(seed));
}

static bool second_has(const struct run *run, unsigned int traits)
{
	return run->is_second && (run->traits & traits);
}

static void add_sample(struct run *run, uint32_t stack, uint64_t time, uint64_t weight)
{
	const struct profile_sample sample = {.time = time, .weight = weight, .stack = stack};

	if (time >= run->gap_start && time < run->gap_end) {
		run->lost++;
		run->lost_weight += weight;
	} else {
		assert_int_equal(vec_push(&run->profile->samples, sample), 0);
	}
}

static void pass_time(struct run *run, double ns, bool is_sampled)
{
	for (run->now += (uint64_t)ns; run->next_tick < run->now; run->next_tick += run->period) {
		if (is_sampled)
			add_sample(run, STACK_WORK, run->next_tick,
				   run->traits & WALL ? run->period / NS_PER_US : 1);
	}
}

/* The regression is in each unit of work, and takes the place of sleep where a clock ends it. */
static void simulate(struct run *run)
{
	double speed = 1 + RUN_VARIATION * normal(run->seed);
	double work = 20e6 * speed * (second_has(run, NO_CHILDREN) ? 0.5 : 1);
	double more = work * run->growth;
	int units = run->traits & SNAPSHOTS ? 100 << random_below(run->seed, 4) : 150;
	uint64_t third = (uint64_t)(units * 80e6 / 3);

	if (second_has(run, CRASH))
		units /= 2;
	if (second_has(run, LOSSY | THROTTLED)) {
		run->gap_start = BUILT_START + third / 4;
		run->gap_end = run->gap_start + third;
	}
	for (int i = 0; i < units; i++) {
		double sleep =
			40e6 + 40e6 * (i % 2 ? 0.7 : 0.3) - (run->traits & SNAPSHOTS ? more : 0);

		pass_time(run, work + (run->traits & (WALL | UNPRIVILEGED) ? 0 : more), true);
		if (run->traits & UNPRIVILEGED) {
			pass_time(run, more, false);
			run->unseen_ns += (uint64_t)more;
		}
		if (run->traits & WALL)
			sleep = sleep * speed * (1 + run->growth) + more;
		pass_time(run, sleep, false);
		if (run->traits & WALL)
			add_sample(run, STACK_SLEEP, run->now, (uint64_t)sleep / NS_PER_US);
	}
}

static void write_down_losses(const struct run *run)
{
	struct bd_profile *profile = run->profile;
	struct bd_ledger *ledger = &profile->events.items[0].ledger;
	struct profile_loss loss = {run->gap_start, run->gap_end, .count = run->lost};

	/* Other threads' samples, and those from before a snapshot, are in the ledger too. */
	*ledger = (struct bd_ledger){.delivered = profile->samples.count *
						  (run->traits & (SNAPSHOTS | FILTERED) ? 20 : 1)};
	if (second_has(run, THROTTLED)) {
		loss = (struct profile_loss){run->gap_start, run->gap_end, .kind = LOSS_THROTTLED};
		ledger->throttled_ns = run->gap_end - run->gap_start;
	}
	ledger->overwritten = loss.count;
	ledger->taken = ledger->delivered + ledger->overwritten;
	if (loss.end)
		assert_int_equal(vec_push(&profile->losses, loss), 0);
}

static void write_down_the_run(const struct run *run)
{
	struct bd_profile *profile = run->profile;
	struct profile_event *event = &profile->events.items[0];

	profile->info.ending = run->traits & SNAPSHOTS ? BD_ENDING_CLOCK : BD_ENDING_EXIT;
	profile->info.command_status = second_has(run, CRASH);
	profile->info.some_tasks_only = run->traits & FILTERED;
	event->unseen = second_has(run, NO_CHILDREN) ? BD_UNSEEN_CHILDREN_AS_ASKED : 0;
	event->lost_ns = run->traits & WALL ? run->lost_weight * NS_PER_US : 0;
	if (!(run->traits & UNPRIVILEGED))
		return;
	event->unseen |= BD_UNSEEN_KERNEL;
	event->unseen_is_measured = !(run->traits & UNMEASURED);
	assert_int_equal(
		vec_push(&profile->unseen, (struct unseen_reading){run->now, run->unseen_ns}), 0);
}

static struct bd_profile *record(struct run run)
{
	static const uint64_t rates[] = {199, 499, 997};
	struct profile_event *event;

	run.profile = build_profile();
	build_samples(run.profile, "main;work");
	build_samples(run.profile, "main;nap;[sleep]_[k]");
	run.profile->samples.count = 0;
	run.period = NS_PER_S / rates[random_below(run.seed, ARRAY_SIZE(rates))];
	run.now = BUILT_START;
	run.next_tick = run.now + random_below(run.seed, run.period);
	event = &run.profile->events.items[0];
	event->period = run.period;
	if (run.traits & WALL)
		*event = (struct profile_event){.name = event->name, .unit = UNIT_MICROSECONDS};
	simulate(&run);
	run.profile->info.end = run.now;
	write_down_losses(&run);
	if (!(run.traits & UNMARKED))
		write_down_the_run(&run);
	return run.profile;
}

/* Whatever the verdict, it is about the change and the noise that the table shows. */
static void assert_one_model(const struct diff *diff, const struct gate *gate)
{
	const struct diff_change *shown = diff_total(diff);

	assert_float_equal(gate->growth, shown->after / shown->before - 1, 1e-5);
	assert_float_equal(gate->margin, shown->noise / shown->before, 1e-5);
	if (gate->verdict == VERDICT_REGRESSION)
		assert_true(diff_is_significant(shown) && gate->growth > LIMIT);
	if (gate->verdict == VERDICT_PASS)
		assert_true(gate->growth <= LIMIT);
}

struct verdicts {
	unsigned int count[VERDICTS];
};

static struct verdicts judge_pairs(unsigned int traits, double least_growth, double most_growth)
{
	const struct diff_options options = {.run_variation = 0.03};
	struct verdicts verdicts = {0};
	uint64_t seed = traits + 1;

	for (int i = 0; i < PAIRS; i++) {
		double growth = least_growth + (most_growth - least_growth) * uniform(&seed);
		struct bd_profile *before = record((struct run){traits, false, 0, .seed = &seed});
		struct bd_profile *after =
			record((struct run){traits, true, growth, .seed = &seed});
		struct diff diff;

		assert_int_equal(diff_init(&diff, before, after, &options, NULL), 0);

		const struct gate gate = gate_judge(&diff, LIMIT);

		assert_one_model(&diff, &gate);
		verdicts.count[gate.verdict]++;
		diff_deinit(&diff);
		bd_profile_destroy(before);
		bd_profile_destroy(after);
	}
	return verdicts;
}

static void assert_at_most(unsigned int count, unsigned int most, const char *what,
			   unsigned int traits)
{
	if (count > most)
		fail_msg("%u %s in %d pairs with the traits %#x", count, what, PAIRS, traits);
}

TEST(what_is_known_in_full_is_decided_rightly)
{
	static const unsigned int kinds[] = {
		0, SNAPSHOTS, WALL, UNPRIVILEGED, UNPRIVILEGED | SNAPSHOTS, LOSSY, FILTERED,
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct verdicts alike = judge_pairs(kinds[i], 0, 0);
		struct verdicts slower = judge_pairs(kinds[i], LEAST_REGRESSION, 1);

		assert_at_most(alike.count[VERDICT_REGRESSION], 0, "false alarms", kinds[i]);
		assert_at_most(PAIRS - alike.count[VERDICT_PASS], 3, "not passed", kinds[i]);
		assert_at_most(PAIRS - slower.count[VERDICT_REGRESSION], 0, "missed", kinds[i]);
	}
}

TEST(what_is_known_in_part_is_never_decided_wrongly)
{
	static const unsigned int kinds[] = {
		UNPRIVILEGED | UNMEASURED,
		UNPRIVILEGED | FILTERED,
		LOSSY | SNAPSHOTS,
		LOSSY | FILTERED,
		LOSSY | WALL,
		LOSSY | WALL | FILTERED,
		LOSSY | WALL | UNMARKED,
		THROTTLED,
		THROTTLED | SNAPSHOTS,
		CRASH,
		NO_CHILDREN,
		UNMARKED,
		UNMARKED | SNAPSHOTS,
		UNMARKED | UNPRIVILEGED,
		UNMARKED | CRASH,
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct verdicts alike = judge_pairs(kinds[i], 0, 0);
		struct verdicts slower = judge_pairs(kinds[i], 0.6, 1);

		assert_at_most(alike.count[VERDICT_REGRESSION], 0, "false alarms", kinds[i]);
		assert_at_most(slower.count[VERDICT_PASS], 0, "false passes", kinds[i]);
	}
}

TEST(near_the_limit_the_table_and_the_verdict_agree)
{
	struct verdicts near = judge_pairs(0, 0.05, 0.2);

	assert_true(near.count[VERDICT_PASS] && near.count[VERDICT_WITHIN_NOISE] &&
		    near.count[VERDICT_REGRESSION]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_known_in_full_is_decided_rightly),
		cmocka_unit_test(what_is_known_in_part_is_never_decided_wrongly),
		cmocka_unit_test(near_the_limit_the_table_and_the_verdict_agree),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
