/* Collectors that watch the test itself. Whatever goes wrong here fails the running test. */
#pragma once

#include "backdraft.h"

/* `call` may pass `&error`. */
#define check(call)                                                                                \
	({                                                                                         \
		struct bd_error error = {0};                                                       \
		if (call)                                                                          \
			fail_msg("%s: %s", #call, error.message);                                  \
	})

/* This process as a target. */
const struct bd_target *ourselves(void);
/* A started collector, which reads no DWARF. */
struct bd_collector *watch_ourselves(struct bd_options options);
struct bd_stats stats_of(struct bd_collector *collector);

/* In and under the functions whose names begin so. */
uint64_t weight_in(const struct bd_profile *profile, const char *function);
/* The same, in a new snapshot. */
uint64_t samples_in(struct bd_collector *collector, const char *function);

size_t entries_in(const char *directory_path);
/* A job that is slow when its collector is destroyed ends later, and only then frees what it has.
 */
void wait_until_alone(void);
