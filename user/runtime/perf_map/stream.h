/*
 * Reads a perf map or a jitdump file piece by piece, as it grows. The profiled process writes it,
 * so it may hold anything. Calls may block.
 */
#pragma once

#include <sys/stat.h>

#include "base/cursor.h"
#include "runtime/perf_map/table.h"

#define JIT_TAIL_BYTES 64

enum jit_format {
	JIT_DUMP,
	JIT_MAP,
	JIT_FORMATS,
};

/* Times are on the samples' clock. */
struct jit_stream {
	enum jit_format format;
	bool snapshots;	    /* the writer lists all its code anew when asked, as a JVM does */
	bool foreign_clock; /* the times in the file are of no use */
	uint64_t born;	    /* when the process began */

	uint64_t offset;
	uint64_t settled;   /* all unread entries are for code made after this time */
	bool behind;	    /* there is more to read just now */
	const char *damage; /* once set, nothing more is read */

	/* To tell a file that has grown from one that was written anew. */
	struct stat status;
	uint8_t tail[JIT_TAIL_BYTES];
	size_t tail_size;
};

static inline void jit_stream_init(struct jit_stream *stream, enum jit_format format, uint64_t born,
				   bool foreign_clock)
{
	*stream =
		(struct jit_stream){.format = format, .foreign_clock = foreign_clock, .born = born};
}

/* Adds what is new in the file to `batch`. Returns 0 or -ENOMEM. */
int jit_stream_read(struct jit_stream *stream, int fd, struct jit_batch *batch);

/* The latest time at which the file, as it was last read, can have been written. */
uint64_t jit_stream_written_by(const struct jit_stream *stream);

/* For the formats: a piece of the file, from `stream->offset` on. */
struct jit_piece {
	struct cursor bytes;
	uint64_t file_size;
	uint64_t earliest, latest; /* when it was written */
};

/* These parse the complete entries of a piece, and advance `stream->offset` past them. */
int perf_map_parse(struct jit_stream *stream, struct jit_piece *piece, struct jit_batch *batch);
int jitdump_parse(struct jit_stream *stream, struct jit_piece *piece, struct jit_batch *batch);

/* How long ago a file's time was, by the wall clock; 0 if it lies ahead. */
uint64_t jit_file_age(const struct stat *status);
/* A file's times lag by up to a tick of the kernel's. */
#define JIT_FILE_TIME_SLACK_NS 10000000ULL
