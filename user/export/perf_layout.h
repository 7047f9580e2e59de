/*
 * Made-up addresses for perf.data. A profile keeps no process's addresses, and perf wants nothing
 * else, so every module gets one place that is the same in all processes. perf then names a frame
 * from the module's file, or from a symbol that perf.data itself defines. The format has those
 * for the kernel only, so whatever is named that way looks like kernel code.
 */
#pragma once

#include "export/labels.h"

#define PERF_BUILD_ID_MAX 20
#define PERF_SYMBOL_SIZE 16

/* A module as perf sees it. Module 0 stands for all generated code. */
struct perf_mapping {
	uint64_t start, size, file_offset; /* `size` is 0 if no frame needs it */
	char *path;
	uint8_t build_id[PERF_BUILD_ID_MAX];
	uint8_t build_id_size;
	bool in_container;
};

enum perf_place {
	PERF_NOWHERE, /* perf shows "[unknown]" */
	PERF_IN_MAPPING,
	PERF_BY_SYMBOL, /* each of its labels is at perf_symbol_address() */
};

struct perf_frame {
	uint64_t address;
	uint32_t mapping;
	enum perf_place place;
};

struct perf_layout {
	struct labels labels;
	VEC(struct perf_mapping) mappings; /* by module */
	struct perf_frame *frames;
	bool *label_has_symbol;
	bool all_by_symbol;
};

/* Returns 0 or -ENOMEM. Call perf_layout_deinit() either way. */
int perf_layout_init(struct perf_layout *layout, const struct bd_profile *profile,
		     bool all_by_symbol, bool no_inline);
void perf_layout_deinit(struct perf_layout *layout);

static inline uint64_t perf_symbol_address(label_id label)
{
	return 0xffff900000000000 + (uint64_t)label * PERF_SYMBOL_SIZE;
}
