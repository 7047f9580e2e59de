#include "command/history/store.h"

#include <stdio.h>
#include <sys/statvfs.h>

#include "command/history/coarsen.h"
#include "command/history/reader.h"
#include "profile/ledgers.h"

#define FILE_SHARE_OF_LIMIT 32
#define REST_NS (60 * NS_PER_S)

int history_store_init(struct history_store *store, const char *directory, uint64_t limit,
		       const struct logger *log)
{
	*store = (struct history_store){.limit = limit, .log = log, .folder.directory = -1};
	if (asprintf(&store->folder.path, "%s/" HISTORY_FOLDER, directory) >= 0)
		return 0;
	store->folder.path = NULL;
	return -ENOMEM;
}

void history_store_deinit(struct history_store *store)
{
	open_file_deinit(&store->open);
	close_fd(&store->folder.directory);
	free(store->folder.path);
}

static void count_bytes(struct history_store *store)
{
	store->upkeep.bytes = store->closed_bytes + store->open.file.bytes;
	store->most_bytes = MAX(store->most_bytes, store->upkeep.bytes);
}

/* Lists all but the open file, and removes those that others have replaced. */
static int list_closed(struct history_store *store, history_list *files)
{
	AUTO_VEC history_list replaced = {0};
	size_t kept = 0;

	files->count = 0;

	int err = history_list_files(store->folder.directory, files, &replaced);

	if (err)
		return err;
	vec_for_each(file, &replaced)
		history_folder_remove(&store->folder, file);
	store->closed_bytes = 0;
	vec_for_each(file, files) {
		store->next_number = MAX(store->next_number, file->last + 1);
		if (strcmp(file->name, store->open.file.name) == 0)
			continue;
		store->closed_bytes += file->bytes;
		files->items[kept++] = *file;
	}
	files->count = kept;
	count_bytes(store);
	return 0;
}

static int remove_damaged(struct history_store *store, const struct history_file *file,
			  const struct bd_error *why)
{
	int err = history_folder_remove(&store->folder, file);

	if (!err) {
		store->upkeep.damaged_files++;
		log_warning(store->log, "removed from the history: %s", why->message);
	}
	return err;
}

/* Finishes the files that a kill or a full disk left open. They are read well enough until then. */
static int take_stock(struct history_store *store, bool recovers)
{
	AUTO_VEC history_list files = {0};
	int err = list_closed(store, &files);
	bool has_changed = false;
	struct bd_error error;

	for (size_t i = 0; i < files.count && recovers && !err; i++) {
		if (files.items[i].end)
			continue;
		has_changed = true;
		if (coarsen_recover(&store->folder, &files.items[i], &error) == -EBADMSG)
			remove_damaged(store, &files.items[i], &error);
	}
	return has_changed ? list_closed(store, &files) : err;
}

static int take_over(struct history_store *store, struct bd_error *error)
{
	uint64_t start = 0;
	int err = history_folder_lock(&store->folder, error);

	if (err)
		return err;
	err = take_stock(store, true);
	if (err) {
		close_fd(&store->folder.directory);
		return fail(error, err, "cannot list %s: %s", store->folder.path, errno_text(err));
	}
	store->taken_over_at = 0;
	history_extent(store->folder.directory, &start, &store->taken_over_at);
	return 0;
}

/*
 * On a disk that is smaller than the limit, the history fits into what there is. But it does not
 * shrink for another program that fills the disk, which would go on to take all that we free.
 */
static uint64_t usable_bytes(const struct history_store *store)
{
	struct statvfs disk;

	if (fstatvfs(store->folder.directory, &disk) != 0 || !disk.f_blocks)
		return store->limit;
	return MIN(store->limit,
		   MAX(store->upkeep.bytes + disk.f_bavail * disk.f_frsize, store->most_bytes));
}

/* An agent that has just handed over may have written the start of the slice. */
static int begin_file(struct history_store *store, const struct bd_profile *slice,
		      struct bd_error *error)
{
	const struct profile_info *info = &slice->info;
	const uint64_t written = store->taken_over_at - MIN(store->taken_over_at, info->wall_start);
	const struct bd_filter rest = {.size = sizeof(rest), .from = info->start + written};
	struct bd_profile *trimmed = NULL;
	int err = 0;

	if (written && rest.from <= info->end)
		err = bd_profile_filter(slice, &rest, &trimmed, error);
	err = err
		      ?: open_file_begin(&store->open, &store->folder, store->next_number,
					 trimmed ?: slice, error);
	bd_profile_destroy(trimmed);
	store->next_number += !err;
	store->taken_over_at = 0;
	return err;
}

static int append(struct history_store *store, const struct bd_profile *slice,
		  struct bd_error *error)
{
	bool was_open = store->open.encoder;
	int err;

	if (was_open &&
	    open_file_takes(&store->open, slice, usable_bytes(store) / FILE_SHARE_OF_LIMIT)) {
		err = open_file_append(&store->open, slice, error);
		if (err)
			take_stock(store, false);
		count_bytes(store);
		return err;
	}
	open_file_finish(&store->open, &store->folder);
	if (!history_folder_is_there(&store->folder))
		close_fd(&store->folder.directory);
	if (store->folder.directory < 0) {
		err = take_over(store, error);
		if (err)
			return err;
	} else if (was_open) {
		take_stock(store, true);
	}
	err = begin_file(store, slice, error);
	count_bytes(store);
	return err;
}

int history_store_append(struct history_store *store, const struct bd_profile *slice,
			 struct bd_error *error)
{
	uint64_t before = store->folder.directory < 0 ? UINT64_MAX : store->upkeep.bytes;
	int err = append(store, slice, error);

	store->most_added = MAX(store->most_added, growth(store->upkeep.bytes, before));
	return err;
}

/* Room is made from here on. The rest is for the next slice and for the result of a merge. */
static uint64_t near_limit(const struct history_store *store, uint64_t limit)
{
	return limit - MAX(limit / 8, MIN(store->most_added, limit / 2));
}

static int remove_oldest(struct history_store *store, const struct history_file *file,
			 struct bd_error *error)
{
	CLEANUP(usage_deinit) struct usage usage = {0};

	history_file_usage(store->folder.directory, file, &usage);

	int err = history_folder_remove(&store->folder, file);

	if (err)
		return fail(error, err, "cannot remove %s: %s", file->name, errno_text(err));
	store->upkeep.expired_samples += usage.samples;
	return 0;
}

static int free_some(struct history_store *store, const history_list *files, uint64_t limit,
		     struct bd_error *error)
{
	uint64_t left = store->upkeep.bytes - files->items[0].bytes;
	/* A full disk alone never costs much of the history. */
	bool may_remove = store->upkeep.bytes > near_limit(store, store->limit) ||
			  left >= store->most_bytes - store->most_bytes / 4;
	int index = coarsen_choose(files, limit);
	int err = index < 0 ? -EALREADY : coarsen_files(&store->folder, files, index, limit, error);

	if (err == -EALREADY)
		return may_remove ? remove_oldest(store, files->items, error) : -EAGAIN;
	store->upkeep.merges += !err;
	if (err == -EBADMSG)
		return remove_damaged(store, &files->items[index], error);
	/* The limit holds even if nothing can be merged, and a merge itself needs some room. */
	if (err && (store->upkeep.bytes > store->limit || (err == -ENOSPC && may_remove)))
		return remove_oldest(store, files->items, error);
	return err;
}

void history_store_make_room(struct history_store *store, uint64_t deadline)
{
	AUTO_VEC history_list files = {0};
	struct bd_error error;

	if (store->folder.directory < 0 ||
	    (now_ns() < store->resting_until && store->upkeep.bytes <= store->limit))
		return;

	uint64_t limit = usable_bytes(store);
	int err = 0;

	if (store->upkeep.bytes <= near_limit(store, limit))
		return;
	for (bool is_first = true; !err && !list_closed(store, &files); is_first = false) {
		if (!files.count || store->upkeep.bytes <= near_limit(store, limit) ||
		    (!is_first && now_ns() > deadline))
			return;
		err = free_some(store, &files, limit, &error);
	}
	if (!err || now_ns() < store->resting_until)
		return;
	store->resting_until = now_ns() + REST_NS;
	if (err != -EAGAIN) {
		store->upkeep.failures++;
		log_warning(store->log, "cannot make room in the history: %s", error.message);
	}
}

void history_store_close(struct history_store *store)
{
	open_file_finish(&store->open, &store->folder);
	close_fd(&store->folder.directory);
}
