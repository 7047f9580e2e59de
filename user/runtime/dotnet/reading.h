/* One look at a .NET process and its files. It runs off the pipeline's thread. */
#pragma once

#include "binary/locate.h"
#include "runtime/dotnet/blocks.h"
#include "runtime/dotnet/layout.h"
#include "runtime/dotnet/ready_to_run.h"

#define SURVEYED_HEAPS_MAX 16

/* What each reading of a process passes on to the next. */
struct clr_progress {
	enum {
		LAYOUT_UNREAD,
		LAYOUT_READ,
		LAYOUT_REFUSED
	} stage;
	struct clr_layout layout;
	bool was_surveyed, knows_barrier;
	bool is_old;		  /* it had compiled much before its first survey */
	size_t collectible_count; /* the blocks at the latest survey of such code */
	struct surveyed_heap {
		uint64_t begin, next;
	} heaps[SURVEYED_HEAPS_MAX];
};

struct wanted_code {
	uint64_t address, mapping_version;
	enum pc_kind kind;
	bool is_guess; /* a frame pointer led here, so perhaps no thread did */
};

struct wanted_file {
	struct file_locator locator;
	struct ready_to_run *image; /* the result, or NULL */
};

/* A survey reads code that no sample has asked for yet. */
enum survey {
	SURVEY_NEW = 1,	       /* what has been compiled since the last survey */
	SURVEY_COLLECTIBLE = 2 /* all code that may be freed */
};

struct clr_reading {
	struct interpreter interpreter;
	struct clr_progress progress;
	unsigned int survey; /* enum survey bits */
	VEC(struct wanted_code) wanted;
	VEC(struct wanted_file) files;
	struct blocks found;
};

/* A runtime's `read` and `free_reading`. */
void clr_read(void *arg, struct runtime_reader *reader);
void clr_free_reading(void *arg);
