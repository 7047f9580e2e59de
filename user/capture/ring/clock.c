#include "capture/ring/clock.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/util.h"

/* /proc shows only the children's offsets, and on older kernels an exec does not adopt them. */
static bool children_share_our_clock(void)
{
	struct stat ours, theirs;

	return stat("/proc/self/ns/time", &ours) ||
	       stat("/proc/self/ns/time_for_children", &theirs) || ours.st_ino == theirs.st_ino;
}

int64_t time_namespace_offset(void)
{
	char text[128];

	if (!children_share_our_clock() ||
	    read_file_start(AT_FDCWD, "/proc/self/timens_offsets", text, sizeof(text)))
		return 0;

	/* The first line is the monotonic clock's: its name, seconds and nanoseconds. */
	char *rest = text + strcspn(text, " ");
	uint64_t seconds = strtoll(rest, &rest, 10);

	return (int64_t)(seconds * NS_PER_S + strtoull(rest, NULL, 10));
}

void record_clock_apply(const struct record_clock *clock, struct record_list *records)
{
	if (!clock->offset && !clock->versions_by_time)
		return;
	queue_for_each(record, records) {
		record->time += clock->offset;
		if (record->kind == RECORD_HARDWARE_LOST || record->kind == RECORD_METADATA_LOST)
			record->loss.end += clock->offset;
		if (clock->versions_by_time)
			record->version = record->time;
	}
}
