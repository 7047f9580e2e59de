/* The one list of the runtimes that backdraft knows. */
#pragma once

#include "runtime/runtime.h"

/* All runtimes, and then NULL. */
extern const struct runtime *const runtime_table[RUNTIMES_MAX + 1];
extern const struct runtime erlang_runtime, jvm_runtime, perf_map_runtime, python_runtime,
	v8_runtime;

/* Asks each runtime in turn. */
embedded_code_fn runtime_embedded_code;
