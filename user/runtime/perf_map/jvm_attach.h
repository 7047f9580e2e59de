/* Asks a running HotSpot JVM to write its perf map, as `jcmd PID Compiler.perfmap` does. */
#pragma once

#include "backdraft.h"
#include "runtime/perf_map/owner.h"

/*
 * Blocks for up to a few seconds. All that touches the JVM is done as its user and group. -EAGAIN
 * if it is not ready to be asked, and -ESRCH if it has gone.
 */
int jvm_ask_for_map(const struct jit_owner *jvm, struct bd_error *error);
