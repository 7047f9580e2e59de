/*
 * What this machine offers a profiler, found by trying, and what to do about the rest.
 * This serves `backdraft doctor`, and is not installed.
 */
#pragma once

#include <stdbool.h>

enum verdict {
	VERDICT_OK,
	VERDICT_ABSENT,	  /* recording does not need it */
	VERDICT_UNTESTED, /* hidden by another finding, such as a lack of privileges */
	VERDICT_LIMITED,  /* recordings will be poorer */
	VERDICT_BLOCKING, /* nothing can be recorded */
};

/* The texts are clean, and one line each. */
struct finding {
	const char *topic;
	enum verdict verdict;
	char detail[640];
	char cure[384]; /* empty where there is nothing to do */
};

typedef void finding_fn(void *context, const struct finding *finding);

/* Reports each finding as it is made. True if recording works. Changes no setting. */
bool doctor_examine(finding_fn *on_finding, void *context);
