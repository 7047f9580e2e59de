#include "analysis/gate.h"

#include "base/util.h"

/* One-sided: 99% sure of growth before failing, and 95% sure of its bound before passing. */
#define Z_TO_FAIL 2.326
#define Z_TO_PASS 1.645
/* Below this the normal approximation is poor, and the run has probably gone wrong. */
#define FEWEST_SAMPLES 30
#define LEAST_TOLERANCE 0.05

/*
 * Passing is the mirror of failing: growth within the limit, and surely short of twice the limit.
 * Demanding certainty about the limit itself would leave most short runs undecided.
 */
static enum verdict judge(double growth, double to_fail, double to_pass, double limit)
{
	if (growth > limit)
		return growth > to_fail ? VERDICT_REGRESSION : VERDICT_TOO_FEW_SAMPLES;
	if (growth + to_pass > limit + MAX(limit, LEAST_TOLERANCE))
		return VERDICT_TOO_FEW_SAMPLES;
	return VERDICT_PASS;
}

/* The limit is the user's allowance for variation between runs, so only sampling counts here. */
static struct gate judge_total(const struct diff *diff, double limit)
{
	double ratio = diff->after.total / diff->before.total;
	double deviation = sqrt(diff->after.variance + diff->before.variance * MAX(ratio, 1)) /
			   diff->before.total;

	return (struct gate){
		.verdict = judge(ratio - 1, Z_TO_FAIL * deviation, Z_TO_PASS * deviation, limit),
		.growth = ratio - 1,
		.margin = Z_TO_FAIL * deviation,
	};
}

/* The totals are equal, so what can regress is a function's share of them. */
static struct gate judge_shares(const struct diff *diff, double limit)
{
	/* No share's deviation is above that of one half. */
	double deviation =
		sqrt(0.25 / (double)diff->before.samples + 0.25 / (double)diff->after.samples);
	struct gate worst = {.verdict = judge(0, 0, Z_TO_PASS * deviation, limit)};
	static const int severity[] = {[VERDICT_TOO_FEW_SAMPLES] = 1, [VERDICT_REGRESSION] = 2};

	for (uint32_t i = 1; i < diff->functions.count; i++) {
		const struct diff_change *self = &diff->functions.items[i].self;
		struct gate gate = {
			.growth = (self->after - self->before) / diff->before.total,
			.margin = self->noise / diff->before.total,
			.function = i,
		};

		gate.verdict = judge(gate.growth, gate.margin, Z_TO_PASS * deviation, limit);
		if (severity[gate.verdict] > severity[worst.verdict] ||
		    (gate.verdict == worst.verdict && gate.growth > worst.growth))
			worst = gate;
	}
	return worst;
}

struct gate gate_judge(const struct diff *diff, double limit)
{
	struct gate gate = {.verdict = VERDICT_TOO_FEW_SAMPLES};

	if (!diff->before.total || !diff->after.total)
		return gate;
	gate = diff->normalized ? judge_shares(diff, limit) : judge_total(diff, limit);
	if (diff->after.samples < FEWEST_SAMPLES ||
	    (gate.verdict == VERDICT_PASS && diff->before.samples < FEWEST_SAMPLES))
		gate.verdict = VERDICT_TOO_FEW_SAMPLES;
	else if ((gate.verdict == VERDICT_PASS && diff->after.incomplete) ||
		 (gate.verdict == VERDICT_REGRESSION && diff->before.incomplete))
		gate.verdict = VERDICT_INCOMPLETE;
	return gate;
}
