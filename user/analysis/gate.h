/* Whether a comparison shows a regression beyond a limit, as a test in CI would ask. */
#pragma once

#include "analysis/diff.h"

enum verdict {
	VERDICT_PASS,
	VERDICT_REGRESSION,
	VERDICT_TOO_FEW_SAMPLES,
	VERDICT_INCOMPLETE, /* the missing part of a recording could change the answer */
};

/* Shares of the total before: 0.1 is 10%. */
struct gate {
	enum verdict verdict;
	double growth, margin;
	uint32_t function; /* the one that decided it when normalized; otherwise 0, the whole */
};

struct gate gate_judge(const struct diff *diff, double limit);
