/* All that is read from one process that generates code. One thread has it at a time. */
#pragma once

#include "runtime/perf_map/jvm_barriers.h"
#include "runtime/perf_map/owner.h"
#include "runtime/perf_map/runtimes.h"
#include "runtime/perf_map/stream.h"

#define JIT_READER_DESCRIPTORS 4

struct jit_reader {
	/* Set by its user. `tid` was a thread of the process at `time`. */
	uint32_t pid, tid;
	uint64_t time;
	enum jit_runtime runtime;
	char *dump_path;      /* as the process sees it, or NULL; the reader frees it */
	struct jvm_code code; /* where a JVM's return barriers are to be sought, once */

	struct jit_owner owner;
	bool opened, gone;
	int dump;
	struct jit_stream streams[JIT_FORMATS];
	bool found[JIT_FORMATS];
	const char *refusals[JIT_FORMATS]; /* why a file that is there is not read */
	bool flags_read;
	enum jit_flag frames_flag;
	struct jvm_barriers barriers;
	bool attach_failed;
};

/* NULL without memory. It opens nothing yet. */
struct jit_reader *jit_reader_create(uint32_t pid, uint32_t tid, uint64_t time);
/* NULL is allowed. This and the next two may block. */
void jit_reader_destroy(struct jit_reader *reader);
/* Lets go of the process and its files. What was found stays. */
void jit_reader_close(struct jit_reader *reader);
/* Reads a piece of each file, after asking a JVM for its map if `attach`. 0 or -ENOMEM. */
int jit_reader_read(struct jit_reader *reader, bool attach, struct jit_batch batches[JIT_FORMATS],
		    const struct logger *log);

static inline bool jit_reader_is_behind(const struct jit_reader *reader)
{
	return reader->streams[JIT_DUMP].behind || reader->streams[JIT_MAP].behind;
}
