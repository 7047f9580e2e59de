/* Whether a comparison shows a regression beyond a limit, as a test in CI would ask. */
#pragma once

#include "analysis/diff.h"

enum verdict {
	VERDICT_PASS,
	VERDICT_REGRESSION,
	/* The rest leave it undecided. */
	VERDICT_TOO_FEW_SAMPLES,
	VERDICT_WITHIN_NOISE, /* over the limit, but like runs differ by as much */
	VERDICT_INCOMPLETE,   /* what a side lacks could change the answer */
	VERDICT_COMMAND_FAILED,
	VERDICT_NOT_COMPARABLE,
	VERDICTS,
};

struct gate {
	enum verdict verdict;
	/* The change and its noise, as shares of the total before: 0.1 is 10%. */
	double growth, margin;
	uint32_t function; /* the one that decided it when normalized; otherwise 0, the whole */
	/* The diff's side that is incomplete or whose command failed, if that is the verdict. */
	const struct diff_side *culprit;
	const char *reason; /* why they are not comparable, and the cure */
};

struct gate gate_judge(const struct diff *diff, double limit);
