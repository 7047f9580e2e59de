/* The one list of the runtimes that backdraft knows. */
#pragma once

#include "runtime/runtime.h"

/* All runtimes, followed by NULL. */
extern const struct runtime *const runtime_table[RUNTIMES_MAX + 1];
extern const struct runtime beam_runtime, dotnet_runtime, hotspot_runtime, labels_runtime,
	perf_map_runtime, php_runtime, python_runtime, ruby_runtime, v8_runtime;
extern const struct runtime bun_runtime, deno_runtime, lua_runtime, perl_runtime;

/* Calls the `embedded_code` hook of each runtime, until one knows the file. */
embedded_code_fn runtime_embedded_code;
/* The same for `appends_code`. */
bool runtime_appends_code(struct elf_file *file);
