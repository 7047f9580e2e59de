#include "binary/identify.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/file.h"
#include "binary/locate.h"
#include "binary/process_memory.h"

void identifier_deinit(struct identifier *identifier)
{
	map_deinit(&identifier->aliases);
	cached_lookup_deinit(&identifier->lookup);
}

/* True if the path leads to a file with the mapping's inode number. `root` may be AT_FDCWD. */
static bool look_up(struct identifier *identifier, int root, const struct mapping_record *mapping,
		    struct statx *status)
{
	return cached_lookup_status(&identifier->lookup, root, mapping->path, status) &&
	       (uint32_t)status->stx_ino == (uint32_t)mapping->file.inode;
}

static bool find_file(struct identifier *identifier, struct record *record, struct statx *status)
{
	const struct mapping_record *mapping = &record->mapping;
	bool in_ours = look_up(identifier, AT_FDCWD, mapping, status);
	uint64_t device = in_ours ? file_identity_of(status).device : 0;
	uint64_t alias = hash_pair(device, mapping->file.device);

	if (in_ours && device == mapping->file.device) {
		record->own_root = true;
		return true;
	}

	AUTO_CLOSE int root =
		locate_root(&(struct file_locator){.pid = record->pid, .tid = record->tid});

	/* While the process lives it is asked, since its path may lead to another subvolume. */
	if (root < 0 && in_ours && map_get(&identifier->aliases, alias)) {
		record->own_root = true;
		return true;
	}
	if (root < 0 || !look_up(identifier, root, mapping, status))
		return false;
	if (in_ours && file_identity_of(status).device == device) {
		record->own_root = true;
		map_put(&identifier->aliases, alias, identifier);
	}
	return true;
}

/*
 * Files are stamped by a clock that lags by up to a tick, so a write may seem older than a mapping
 * that it followed. It cannot have followed while the process still runs the file.
 */
static uint64_t stamp_lag(const struct record *record)
{
	struct timespec tick = {0};

	if (!kill((pid_t)record->pid, 0) || errno != ESRCH)
		return 0;
	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	return tick.tv_nsec;
}

void identify_mapping(struct identifier *identifier, struct record *record)
{
	struct file_identity *file = &record->mapping.file;
	struct statx status;

	if ((record->mapping.backing != BACKING_FILE && !record->mapping.neighbour) || file->size)
		return;

	bool found = find_file(identifier, record, &status);
	uint64_t wall = clock_ns(CLOCK_REALTIME);
	uint64_t mapped = wall - now_ns() + record->time - stamp_lag(record);

	if (found && status.stx_size && !file_changed_since(&status, mapped)) {
		const struct file_identity whole = file_identity_of(&status);

		file->size = whole.size;
		file->modified_ns = whole.modified_ns;
		file->changed_ns = whole.changed_ns;
		file->volume = whole.device == file->device ? 0 : whole.device;
	} else {
		file->modified_ns = mapped;
	}
}

/*
 * Writing to a lower layer's file makes a copy in the upper layer. Paths and /proc then lead to the
 * copy, while processes go on running the original.
 */
static bool runs_other_contents(const struct record *record, int path, const struct statx *status)
{
	const struct mapping_record *mapping = &record->mapping;

	/* Asking for the kind of file system may wait for a server, and so comes last. */
	if (mapping->neighbour || status->stx_dev_major ||
	    !file_changed_since(status, process_start_time(record->tid)) ||
	    !file_is_on_overlay(path))
		return false;

	AUTO_CLOSE int fd = reopen_regular(path);

	return fd >= 0 && process_maps_contents(&(struct file_locator){.pid = record->pid,
								       .tid = record->tid,
								       .start = mapping->start,
								       .end = mapping->end,
								       .offset = mapping->offset},
						fd) == -ESTALE;
}

void identify_listed_mapping(struct identifier *identifier, struct record *record)
{
	struct mapping_record *mapping = &record->mapping;
	struct statx status;
	char name[80];

	if (mapping->backing != BACKING_FILE && !mapping->neighbour)
		return;
	snprintf(name, sizeof(name), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, record->tid,
		 mapping->neighbour ?: mapping->start, mapping->neighbour_end ?: mapping->end);

	AUTO_CLOSE int path = open(name, O_PATH | O_CLOEXEC);

	if (path < 0 || !file_status(path, &status))
		identify_mapping(identifier, record);
	else if (runs_other_contents(record, path, &status))
		mapping->file.modified_ns = process_start_time(record->tid);
	else
		mapping->file = file_identity_of(&status);
}
