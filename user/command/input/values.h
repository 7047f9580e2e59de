/* What a profile holds for each filter to select. */
#pragma once

#include "profile/profile.h"

enum filter_field {
	FIELD_PID,
	FIELD_COMM,
	FIELD_CONTAINER,
	FIELD_POD,
	FIELD_EVENT,
	FIELD_LABEL,
	FIELDS,
};

struct filter_value {
	string_id text; /* as a user would type it; a pid is followed by its name in brackets */
	uint64_t samples;
};

struct filter_values {
	struct strings texts;
	VEC(struct filter_value) ranked; /* the most sampled first */
};

/*
 * These two return 0 or -ENOMEM. Call filter_values_deinit() either way. For FIELD_LABEL the first
 * lists whole filters: for the key with which `wanted` begins, or else for a task's other keys.
 */
int filter_values_init(struct filter_values *values, const struct bd_profile *profile,
		       enum filter_field field, const char *wanted);
/* The values of one label, or without a key the keys of all. */
int filter_values_of_label(struct filter_values *values, const struct bd_profile *profile,
			   const char *key);
void filter_values_deinit(struct filter_values *values);
