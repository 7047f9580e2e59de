/*
 * Reads the perf map and the jitdump file of one process. This struct is the reading that
 * runtime/runtime.h speaks of, so it passes back and forth between the pipeline's thread and a
 * pool.
 */
#pragma once

#include "runtime/perf_map/dialect.h"
#include "runtime/perf_map/stream.h"

#define JIT_READER_DESCRIPTORS 4

struct jit_reader {
	/* What the next reading is to do. */
	const struct runtime *writer; /* a runtime with a dialect, or NULL if it is not known */
	char *dump_path;	      /* as the process sees it, or NULL; the reader frees it */
	bool attach;		      /* ask the writer for its map first */
	bool is_last;	  /* close everything, once the files have been read to the end */
	bool only_closes; /* close everything at once: the runtime is read directly */

	/* What the readings have found. */
	int status; /* 0 or -ENOMEM */
	struct jit_batch batches[JIT_FORMATS];
	struct jit_stream streams[JIT_FORMATS];
	bool found[JIT_FORMATS];
	const char *refusals[JIT_FORMATS]; /* why a file that is there is not read */
	enum jit_flag frames_flag;

	struct jit_owner owner;
	bool opened, gone, attach_failed;
	int dump;
};

/* Returns NULL without memory. It opens nothing yet. */
struct jit_reader *jit_reader_create(void);
/* NULL is allowed. It may block, unless the last reading has been done. */
void jit_reader_destroy(void *reading);
/* Reads a piece of each file. It may block. */
void jit_reader_read(void *reading, struct runtime_reader *process);

static inline bool jit_reader_is_behind(const struct jit_reader *reader)
{
	return reader->streams[JIT_DUMP].behind || reader->streams[JIT_MAP].behind;
}
