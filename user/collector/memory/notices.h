/*
 * Tells the user, once each, what the probes cost and what they cannot see. What is unseen is also
 * marked in the memory events, so that every output says so. `name` is a program's.
 */
#pragma once

#include "collector/memory/probing.h"

/* Each takes about a dozen probes, which the kernel sets and removes one by one. */
#define PROBED_PROCESSES_MAX 32

void notice_probed(struct probing *probing, const char *name, const struct allocator_file *file);
void notice_probed_late(struct probing *probing, const char *name);
void notice_probe_failed(struct probing *probing, const char *name, int status);
void notice_too_many(struct probing *probing);
void notice_no_allocator(struct probing *probing, const char *name);
/* Does nothing unless the file at `path` is a runtime that keeps objects where no probe is. */
void notice_unseen_heap(struct probing *probing, const char *path,
			const struct allocator_file *file, bool has_preload);
