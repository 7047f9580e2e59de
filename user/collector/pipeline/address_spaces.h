/*
 * Keeps the targets' address spaces up to date. It applies each record that is no sample to the
 * table of user/process, and completes the mappings that come from perf.
 */
#pragma once

#include "binary/identify.h"
#include "collector/stacks/walker.h"

struct address_spaces {
	struct context *context;
	struct module_cache *modules;
	struct interpreters *interpreters;
	struct spaces table;
	struct identifier identifier;
	uint64_t resyncs_published; /* the table's count at the last `publish` */
};

PART address_spaces_init(struct address_spaces *spaces, struct context *context,
			 struct module_cache *modules, struct interpreters *interpreters);

/* Takes the records in order of time. It may add a file's identity to a mapping. */
void address_spaces_apply(struct address_spaces *spaces, struct record *record);
