/* How V8 writes its perf map. */
#pragma once

#include "runtime/dialect.h"

extern const struct perf_map_dialect v8_dialect;
