/*
 * Made-up addresses for perf.data. perf needs run-time addresses, which a profile does not keep, so
 * every module gets one place that is the same in all processes. perf then names a frame from the
 * module's file, or from a symbol that perf.data itself defines. The format has such symbols for
 * the kernel only, so whatever is named that way looks like kernel code.
 */
#pragma once

#include "analysis/frame_names.h"

#define PERF_BUILD_ID_MAX 20

/* A module as perf sees it. Module 0 stands for all generated code. */
struct perf_mapping {
	uint64_t start, size, file_offset; /* `size` is 0 if no frame needs it */
	char *path;
	uint8_t build_id[PERF_BUILD_ID_MAX];
	uint8_t build_id_size;
	bool in_container;
};

void perf_parse_build_id(const char *hex, struct perf_mapping *mapping);

enum perf_place {
	PERF_NOWHERE, /* perf shows "[unknown]" */
	PERF_IN_MAPPING,
	PERF_BY_SYMBOL, /* each of its frame names has a symbol */
};

struct perf_frame {
	uint64_t address;
	uint32_t mapping;
	enum perf_place place;
};

/*
 * perf takes each symbol to start at offset 0 of its object, and merges those with the same offset
 * or extent. So an object's symbols all differ in size, and a frame lies at its symbol's last byte.
 */
struct perf_symbol {
	uint64_t start;
	uint32_t size;	  /* 0 if no frame needs it */
	string_id object; /* in `objects` */
};

struct perf_layout {
	struct frame_names frame_names;
	VEC(struct perf_mapping) mappings; /* by module */
	struct perf_frame *frames;
	struct perf_symbol *symbols; /* by frame name */
	struct strings objects;
	bool all_by_symbol;
};

/* Returns 0 or -ENOMEM. Call perf_layout_deinit() either way. */
int perf_layout_init(struct perf_layout *layout, const struct bd_profile *profile,
		     bool all_by_symbol, bool no_inline);
void perf_layout_deinit(struct perf_layout *layout);
