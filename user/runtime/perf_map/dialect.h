/* Applies a runtime's dialect to the flags of a process, and to the names in its perf map. */
#pragma once

#include "runtime/dialect.h"
#include "runtime/perf_map/owner.h"
#include "runtime/perf_map/table.h"
#include "runtime/runtime.h"

/* The strings of `line` lie in `text`, and in the name that it was made from. */
struct jit_name {
	struct source_line line;
	char text[2 * (JIT_NAME_MAX + 32)];
};

enum jit_flag {
	JIT_FLAG_UNKNOWN,
	JIT_FLAG_MISSING,
	JIT_FLAG_SET,
};

/* Looks for the dialect's `frames_flag`. `proc` is the process's directory in /proc. */
enum jit_flag jit_runtime_frames_flag(const struct runtime *runtime, int proc);

/*
 * Takes a map's name apart, so that all compiled forms of a function have one name. `runtime` is
 * NULL if it is not known who wrote the map.
 */
void jit_name_parse(struct jit_name *name, const struct runtime *runtime, const char *raw);
