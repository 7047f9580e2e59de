#include "runtime/perf_map/stream.h"

#include "base/error.h"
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

static bool was_written_anew(const struct jit_feed *feed, int fd, const struct stat *status)
{
	uint8_t tail[JIT_TAIL_BYTES];

	if (status->st_ino != feed->status.st_ino || (uint64_t)status->st_size < feed->offset)
		return true;
	if (feed->snapshots &&
	    (status->st_size != feed->status.st_size ||
	     memcmp(&status->st_mtim, &feed->status.st_mtim, sizeof(status->st_mtim)) != 0))
		return true;
	return read_exactly_at(fd, tail, feed->tail_size, feed->offset - feed->tail_size) ||
	       memcmp(tail, feed->tail, feed->tail_size) != 0;
}

static int read_piece(struct jit_feed *feed, int fd, struct jit_batch *batch)
{
	uint64_t start = feed->offset, now = now_ns(), age = jit_file_age(&feed->status);
	struct jit_piece piece = {.file_size = feed->status.st_size, .earliest = feed->settled};
	size_t size = MIN(piece.file_size - start, PIECE_BYTES);
	AUTO_FREE uint8_t *bytes = malloc(size);
	int status;

	if (!bytes)
		return -ENOMEM;
	/* A file that has just shrunk is being written anew. */
	if (read_exactly_at(fd, bytes, size, start))
		return 0;
	piece.bytes = cursor_over(bytes, size);
	piece.latest = MAX(piece.earliest, MIN(now, now - MIN(now, age) + JIT_FILE_TIME_SLACK_NS));
	status = (feed->format == JIT_MAP ? perf_map_parse : jitdump_parse)(feed, &piece, batch);
	feed->behind = !feed->damage && start + size < piece.file_size && feed->offset > start;
	feed->tail_size = MIN(feed->offset, sizeof(feed->tail));
	if (read_exactly_at(fd, feed->tail, feed->tail_size, feed->offset - feed->tail_size))
		feed->tail_size = 0;
	if (feed->snapshots && feed->offset == piece.file_size)
		feed->settled = MAX(feed->settled, now - MIN(now, age));
	return status;
}

int jit_feed_read(struct jit_feed *feed, int fd, struct jit_batch *batch)
{
	uint64_t began = now_ns();
	struct stat status;
	int failure = 0;

	feed->behind = false;
	if (feed->damage || fstat(fd, &status))
		return 0;
	if ((uint64_t)status.st_size > (feed->format == JIT_MAP ? MAP_BYTES_MAX : DUMP_BYTES_MAX)) {
		feed->damage = "it is too large";
		return 0;
	}
	if (feed->offset && was_written_anew(feed, fd, &status))
		feed->offset = feed->tail_size = 0;
	feed->status = status;
	if (feed->offset < (uint64_t)status.st_size)
		failure = read_piece(feed, fd, batch);
	/* A map that is empty, or ends within a line, has a writer who holds lines back. */
	if (feed->format == JIT_MAP && !feed->snapshots && feed->offset &&
	    feed->offset == (uint64_t)status.st_size)
		feed->settled = began;
	return failure;
}
