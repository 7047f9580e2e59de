#include "binary/identify.h"

#include <fcntl.h>
#include <signal.h>

#include "base/error.h"
#include "binary/locate.h"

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

	if (in_ours && (device == mapping->file.device || map_get(&identifier->aliases, alias))) {
		record->own_root = true;
		return true;
	}

	AUTO_CLOSE int root =
		locate_root(&(struct file_clues){.pid = record->pid, .tid = record->tid});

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

	if (record->mapping.backing != BACKING_FILE || file->size)
		return;

	bool found = find_file(identifier, record, &status);
	uint64_t wall = clock_ns(CLOCK_REALTIME);
	uint64_t mapped = wall - now_ns() + record->time - stamp_lag(record);

	if (found && status.stx_size && !file_changed_since(&status, mapped)) {
		file->size = status.stx_size;
		file->modified_ns = file_identity_of(&status).modified_ns;
	} else {
		file->modified_ns = mapped;
	}
}
