/*
 * Two ways to keep a label that is new in each request from multiplying rows or series. Both leave
 * a key with few values alone, and turn the further values of any other key into LABEL_OTHER.
 */
#pragma once

#include "base/map.h"
#include "profile/labels.h"
#include "profile/rollup.h"

/* For a stream of samples: the first values that each key has had. A zeroed one is empty. */
struct label_census {
	struct map values, counts;
	uint64_t since;
};

void label_census_deinit(struct label_census *census);
/* Starts afresh, if the census began more than `length` ago. */
void label_census_renew(struct label_census *census, uint64_t now, uint64_t length);
/* Each key of one `owner`, such as a process, keeps `most` values. False if it changes this one. */
bool label_census_admits(struct label_census *census, uint64_t owner, size_t most,
			 struct label *label);

/* Whether rollup_limit_labels() might change anything. */
bool profile_has_many_labels(const struct bd_profile *profile);
/*
 * For a whole profile: each key keeps its LABEL_VALUES_KEPT heaviest values, which are those of the
 * slowest requests. Tasks get new indexes. Returns 0 or -ENOMEM.
 */
int rollup_limit_labels(struct rollup *rollup);
