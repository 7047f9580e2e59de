/*
 * Where the lines of a process's scripts end. V8 knows only positions, so each script's source is
 * read once, while the first samples in it wait. The source itself is not kept.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "runtime/reader.h"
#include "runtimes/v8/layout.h"

#define V8_SOURCE_LENGTH_MAX (32 << 20)
#define V8_SCRIPTS_MAX 16384
/* For all processes together, and for one. */
#define V8_ALL_LINES_BYTES_MAX (64 * MIB)
#define V8_LINES_BYTES_MAX (16 * MIB)

/* A zeroed one is empty, once it has `all_bytes`. */
struct v8_scripts {
	struct map by_key;
	struct map tried; /* the addresses at which a script has been looked for */
	struct v8_source_reading *next;
	size_t bytes, *all_bytes;
	uint64_t now;
};

void v8_scripts_deinit(struct v8_scripts *scripts);

/*
 * Returns the line at `offset` in the script of `function`, or 0 if it is not known. -EAGAIN means
 * that the next reading may tell. `owner` tells apart scripts that have the same id and length.
 */
int64_t v8_scripts_line(struct v8_scripts *scripts, const struct v8_function *function,
			uint64_t owner, int32_t offset);
/* Forgets the scripts that have not been asked about since `time`. */
void v8_scripts_prune(struct v8_scripts *scripts, uint64_t time);

/* These four serve as a runtime's hooks for readings. */
void *v8_scripts_begin_reading(struct v8_scripts *scripts, const struct v8_layout *layout);
void v8_scripts_read(void *self, struct runtime_reader *reader);
void v8_scripts_end_reading(struct v8_scripts *scripts, void *self);
void v8_scripts_free_reading(void *self);
