#include "runtime/perf_map/stream.h"

#include "base/file.h"

/* Small enough that the pipeline takes one in without keeping samples waiting. */
#define PIECE_BYTES (1 * MIB)
#define MAP_BYTES_MAX (256 * MIB)
/* A dump also holds the code itself, which is skipped. */
#define DUMP_BYTES_MAX (4 * GIB)

uint64_t jit_file_age(const struct stat *status)
{
	uint64_t now = clock_ns(CLOCK_REALTIME), seconds = MAX(status->st_mtim.tv_sec, 0);

	if (seconds > now / NS_PER_S)
		return 0;
	return now - MIN(now, seconds * NS_PER_S + status->st_mtim.tv_nsec);
}

uint64_t jit_stream_written_by(const struct jit_stream *stream)
{
	uint64_t now = now_ns(), age = jit_file_age(&stream->status);

	return MIN(now, now - MIN(now, age) + JIT_FILE_TIME_SLACK_NS);
}

static bool was_written_anew(const struct jit_stream *stream, int fd, const struct stat *status)
{
	uint8_t tail[JIT_TAIL_BYTES];

	if (status->st_ino != stream->status.st_ino || (uint64_t)status->st_size < stream->offset)
		return true;
	if (stream->snapshots &&
	    (status->st_size != stream->status.st_size ||
	     memcmp(&status->st_mtim, &stream->status.st_mtim, sizeof(status->st_mtim)) != 0))
		return true;
	return read_exactly_at(fd, tail, stream->tail_size, stream->offset - stream->tail_size) ||
	       memcmp(tail, stream->tail, stream->tail_size) != 0;
}

static int read_piece(struct jit_stream *stream, int fd, struct jit_batch *batch)
{
	uint64_t start = stream->offset, now = now_ns(), age = jit_file_age(&stream->status);
	struct jit_piece piece = {.file_size = stream->status.st_size, .earliest = stream->settled};
	size_t size = MIN(piece.file_size - start, PIECE_BYTES);
	AUTO_FREE uint8_t *bytes = malloc(size);
	int status;

	if (!bytes)
		return -ENOMEM;
	/* A file that has just shrunk is being written anew. */
	if (read_exactly_at(fd, bytes, size, start))
		return 0;
	piece.bytes = cursor_over(bytes, size);
	piece.latest = MAX(piece.earliest, jit_stream_written_by(stream));
	status =
		(stream->format == JIT_MAP ? perf_map_parse : jitdump_parse)(stream, &piece, batch);
	stream->behind =
		!stream->damage && start + size < piece.file_size && stream->offset > start;
	stream->tail_size = MIN(stream->offset, sizeof(stream->tail));
	if (read_exactly_at(fd, stream->tail, stream->tail_size,
			    stream->offset - stream->tail_size))
		stream->tail_size = 0;
	if (stream->snapshots && stream->offset == piece.file_size)
		stream->settled = MAX(stream->settled, now - MIN(now, age));
	return status;
}

int jit_stream_read(struct jit_stream *stream, int fd, struct jit_batch *batch)
{
	uint64_t began = now_ns();
	struct stat status;
	int failure = 0;

	stream->behind = false;
	if (stream->damage || fstat(fd, &status))
		return 0;
	if ((uint64_t)status.st_size >
	    (stream->format == JIT_MAP ? MAP_BYTES_MAX : DUMP_BYTES_MAX)) {
		stream->damage = "it is too large";
		return 0;
	}
	if (stream->offset && was_written_anew(stream, fd, &status))
		stream->offset = stream->tail_size = 0;
	stream->status = status;
	if (stream->offset < (uint64_t)status.st_size)
		failure = read_piece(stream, fd, batch);
	/* A map that is empty or ends within a line is being buffered, so nothing is settled. */
	if (stream->format == JIT_MAP && !stream->snapshots && stream->offset &&
	    stream->offset == (uint64_t)status.st_size)
		stream->settled = began;
	return failure;
}
