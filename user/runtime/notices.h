/* Tells the user, once, of a runtime that has been seen and cannot be read. */
#pragma once

#include "runtime/runtime.h"

#define RUNTIME_NOTICES_MAX 16

/* A zeroed one has said nothing. */
struct runtime_notices {
	struct runtime_notice {
		const struct runtime *runtime;
		uint64_t reason; /* a hash */
	} given[RUNTIME_NOTICES_MAX];
	size_t count;
};

/* Says why `subject` is not read and what is shown instead, unless it has given that reason. */
void runtime_notice(const struct runtime_host *host, const struct runtime *runtime,
		    const char *subject, const char *reason);
/* Whether any notice has been about this runtime. */
bool runtime_was_noticed(const struct runtime_host *host, const struct runtime *runtime);
/*
 * For a process that turns out to be unreadable, such as one of an unknown version. Its perf map is
 * used from now on. `reason` is a clause, such as "the frames of Java 31 cannot be read".
 */
void runtime_give_up(struct runtime_process *process, const char *reason);
