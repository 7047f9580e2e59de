/* Reads the JVM's counts of the events that can free a Method or an nmethod. */
#pragma once

#include "runtime/hotspot/vm_structs.h"

#define SWEEPER_RELEASE_MAX 19

/* Where the counters lie. A zeroed one has not looked for them yet. */
struct jvm_counters {
	bool has_looked;
	uint64_t unloaded_classes, old_collections[2];
};

/*
 * Each changes before anything of its kind that was running is freed. The exception is the sweeper,
 * which frees nmethods up to Java 19 and counts nothing.
 */
struct free_epochs {
	uint64_t methods, code;
};

struct free_epochs counters_read(struct jvm_counters *counters, const struct vm *vm);
