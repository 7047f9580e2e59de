#include "analysis/gate.h"

#include "base/util.h"

/* One-sided: 95% sure of the growth's bound before passing. */
#define Z_TO_PASS 1.645
/* Below this the normal approximation is poor, and the run has probably gone wrong. */
#define FEWEST_SAMPLES 30
#define LEAST_TOLERANCE 0.05

static double tolerance(double limit)
{
	return MAX(limit, LEAST_TOLERANCE);
}

/*
 * To fail, growth must be over the limit and stand out from the noise that every view shows. To
 * pass, it must be within the limit, and sampled well enough to be surely short of twice the limit.
 * Demanding certainty about the limit itself would leave most short runs undecided.
 */
static enum verdict judge(const struct diff_change *change, double deviation, double whole,
			  double limit)
{
	double growth = (change->after - change->before) / whole;

	if (growth > limit && diff_is_significant(change))
		return VERDICT_REGRESSION;
	if (growth > limit)
		return growth > noise_z(DIFF_RISK, 1) * deviation ? VERDICT_WITHIN_NOISE
								  : VERDICT_TOO_FEW_SAMPLES;
	if (growth + Z_TO_PASS * deviation > limit + tolerance(limit))
		return VERDICT_TOO_FEW_SAMPLES;
	return VERDICT_PASS;
}

/* The totals may be any that the sides could have. `scale` applies to the one after. */
static enum verdict judge_amounts(const struct diff *diff, double before, double after,
				  double scale, double limit)
{
	if (isinf(before) || isinf(after))
		return VERDICT_INCOMPLETE;

	const struct diff_change change = diff_total_change(diff, before, after, scale);

	return judge(&change, diff_total_deviation(diff, scale) / before, before, limit);
}

static const struct diff_side *more_uncertain(const struct diff_side *raised,
					      const struct diff_side *lowered)
{
	return raised->uncertainty &&
			       (!lowered->uncertainty ||
				raised->most - raised->total >= lowered->total - lowered->least)
		       ? raised
		       : lowered;
}

/* A verdict stands only if it would with the worst that the sides' missing parts could hold. */
static struct gate judge_total(const struct diff *diff, double scale, double limit)
{
	const struct diff_side *before = &diff->before, *after = &diff->after;
	const struct diff_change change =
		diff_total_change(diff, before->total, after->total, scale);
	struct gate gate = {
		.verdict = judge_amounts(diff, before->total, after->total, scale, limit),
		.growth = (change.after - change.before) / change.before,
		.margin = change.noise / change.before,
	};

	if (gate.verdict == VERDICT_PASS &&
	    (!before->least ||
	     judge_amounts(diff, before->least, after->most, scale, limit) != VERDICT_PASS))
		gate.culprit = more_uncertain(after, before);
	if (gate.verdict == VERDICT_REGRESSION &&
	    judge_amounts(diff, before->most, after->least, scale, limit) != VERDICT_REGRESSION)
		gate.culprit = more_uncertain(before, after);
	if (gate.culprit)
		gate.verdict = VERDICT_INCOMPLETE;
	return gate;
}

static struct gate not_comparable(struct gate gate, const char *reason)
{
	gate.verdict = VERDICT_NOT_COMPARABLE;
	gate.culprit = NULL;
	gate.reason = reason;
	return gate;
}

/*
 * A run that does not say how it ended may have crashed, or have spent the added time unseen.
 * Folded stacks have only their total to show how long they ran.
 */
static bool may_differ_in_length(const struct diff *diff, double limit)
{
	const struct diff_side *before = &diff->before, *after = &diff->after;

	if (!before->duration_ns || !after->duration_ns)
		return after->total < before->total * (1 - MIN(tolerance(limit), 0.5));
	return after->ending == BD_ENDING_UNKNOWN && before->ending != BD_ENDING_CLOCK &&
	       fabs((double)after->duration_ns / (double)before->duration_ns - 1) >
		       tolerance(limit);
}

/* Where the recordings leave open how they compare, a pass must hold both ways. */
static struct gate judge_either_way(const struct diff *diff, struct gate gate, double limit)
{
	const struct diff_side *before = &diff->before, *after = &diff->after;
	enum diff_basis other = diff->basis == DIFF_PER_RUN ? DIFF_PER_SECOND : DIFF_PER_RUN;
	bool is_timed = before->duration_ns && after->duration_ns;
	enum verdict second =
		is_timed ? judge_total(diff, diff_scale_for(diff, other), limit).verdict
			 : gate.verdict;
	const char *depends = "the answer depends on whether the two did the same work, or ran "
			      "for a time each: say which, with --per run or --per second";

	if (gate.verdict == VERDICT_REGRESSION)
		return second == VERDICT_REGRESSION || diff->basis_is_likely
			       ? gate
			       : not_comparable(gate, depends);
	if (gate.verdict != VERDICT_PASS)
		return gate;
	if (before->ending == BD_ENDING_EXIT && after->ending != BD_ENDING_UNKNOWN)
		return not_comparable(gate, "only the first holds a command's whole run: record "
					    "both alike, or choose --per second");
	if (second != VERDICT_PASS)
		return not_comparable(gate, depends);
	if (may_differ_in_length(diff, limit))
		return not_comparable(gate, "the two may differ in length, and do not say how they "
					    "ended: if both did the same work, add --per run");
	return gate;
}

/* The totals are equal, so what can regress is a function's share of them. */
static struct gate judge_functions(const struct diff *diff, double limit)
{
	/* A share of one half has the greatest deviation, so this bounds that of any function. */
	double deviation = sqrt(0.25 / diff->before.draws + 0.25 / diff->after.draws);
	double whole = diff->before.total;
	struct gate worst = {.verdict = judge(&(struct diff_change){0}, deviation, whole, limit)};
	static const int severity[VERDICTS] = {[VERDICT_TOO_FEW_SAMPLES] = 1,
					       [VERDICT_WITHIN_NOISE] = 2,
					       [VERDICT_REGRESSION] = 3};

	for (uint32_t i = 1; i < diff->functions.count; i++) {
		const struct diff_change *self = &diff->functions.items[i].self;
		struct gate gate = {
			.verdict = judge(self, deviation, whole, limit),
			.growth = (self->after - self->before) / whole,
			.margin = self->noise / whole,
			.function = i,
		};

		if (severity[gate.verdict] > severity[worst.verdict] ||
		    (gate.verdict == worst.verdict && gate.growth > worst.growth))
			worst = gate;
	}
	return worst;
}

/* The share of a side that is in no known function, and so could all be in any one. */
static double stray_share(const struct diff_side *side)
{
	return MAX((side->most - side->least) / side->total, side->lost);
}

static struct gate judge_shares(const struct diff *diff, double limit)
{
	const struct diff_side *before = &diff->before, *after = &diff->after;
	struct gate gate = judge_functions(diff, limit);

	if (gate.verdict == VERDICT_PASS && gate.growth + stray_share(after) > limit)
		gate.culprit = after;
	if (gate.verdict == VERDICT_REGRESSION && gate.growth - stray_share(before) <= limit)
		gate.culprit = before;
	if (gate.culprit)
		gate.verdict = VERDICT_INCOMPLETE;
	if (gate.verdict == VERDICT_REGRESSION &&
	    ((before->unseen_bits ^ after->unseen_bits) & BD_UNSEEN_KERNEL))
		return not_comparable(gate,
				      "only one of them could see the kernel, so their shares "
				      "differ: record both alike");
	return gate;
}

static struct gate judge_samples(const struct diff *diff, double limit)
{
	struct gate gate = {.verdict = VERDICT_TOO_FEW_SAMPLES};

	if (!diff->before.total || !diff->after.total)
		return gate;
	gate = diff->normalized ? judge_shares(diff, limit) : judge_total(diff, diff->scale, limit);
	if (diff->after.draws < FEWEST_SAMPLES ||
	    (gate.verdict == VERDICT_PASS && diff->before.draws < FEWEST_SAMPLES)) {
		gate.verdict = VERDICT_TOO_FEW_SAMPLES;
		gate.culprit = NULL;
	}
	if (diff->normalized)
		return gate;
	if (diff->has_varying_period)
		return not_comparable(gate,
				      "samples that are taken by frequency do not count their "
				      "event: record with -c, or compare shares with "
				      "--normalize");
	if (gate.verdict == VERDICT_PASS && diff->basis == DIFF_PER_SECOND &&
	    !diff->basis_was_asked && diff->after.is_saturated)
		return not_comparable(
			gate, "the threads or the CPUs fill the whole span, so their time per "
			      "second cannot grow: record the same work to its end on both "
			      "sides, or compare shares with --normalize");
	return diff->basis_is_known ? gate : judge_either_way(diff, gate, limit);
}

struct gate gate_judge(const struct diff *diff, double limit)
{
	struct gate gate = judge_samples(diff, limit);
	/* A failure can only have shortened the second run, so a regression still stands. */
	bool excuses_after = gate.verdict == VERDICT_REGRESSION;

	if (diff->before.failure.is_severe || (diff->after.failure.is_severe && !excuses_after)) {
		gate.verdict = VERDICT_COMMAND_FAILED;
		gate.culprit = diff->after.failure.is_severe ? &diff->after : &diff->before;
	}
	return gate;
}
