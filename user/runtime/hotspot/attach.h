/* Asks a running HotSpot JVM to write its perf map, as `jcmd PID Compiler.perfmap` does. */
#pragma once

#include "base/error.h"
#include "runtime/perf_map/owner.h"

/*
 * Blocks for up to a few seconds. All that touches the JVM is done as its user and group. Returns
 * whether it may be asked again.
 */
bool jvm_ask_for_map(const struct jit_owner *jvm, const struct logger *log);
