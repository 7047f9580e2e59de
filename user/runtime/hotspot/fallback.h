/* For a JVM whose tables cannot be read: it is named by its perf map, and unwound by frame
 * pointers. */
#pragma once

#include "runtime/perf_map/dialect.h"

#define BARRIERS_MAX 8

/* A JVM is read once at each stage that it reaches, until its barriers have been found. */
enum jvm_stage {
	STAGE_NONE,
	STAGE_LOADED,
	STAGE_RUNS_STUBS, /* some run before the rest are generated, but make no calls */
	STAGE_MAKES_CALLS,
};

struct fallback_facts {
	enum jvm_stage stage;
	enum jit_flag frames_flag;
	bool knows_barriers; /* a JVM without virtual threads has none */
	size_t barrier_count;
	uint64_t barriers[BARRIERS_MAX];
};

/* A zeroed one is ready. */
struct fallback {
	enum jvm_stage stage;
	struct fallback_facts found;
};

struct fallback_reading;

/* Returns a reading to be freed, or NULL if none is due. */
struct fallback_reading *fallback_begin(const struct fallback *jvm, const struct space *space);
void fallback_read(struct fallback_reading *reading, struct runtime_reader *reader);
void fallback_end(struct fallback *jvm, const struct fallback_reading *reading);
int fallback_unwind(struct fallback *jvm, struct runtime_step *step);

extern const struct perf_map_dialect hotspot_dialect;
