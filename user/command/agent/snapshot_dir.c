#include "command/agent/snapshot_dir.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "command/common/output_file.h"
#include "command/common/trusted_path.h"
#include "command/common/units.h"

#define NAME_PATTERN "backdraft-[0-9]???????T??????.???Z-*"

int snapshot_file_name(struct snapshot_file *file, const char *directory, uint64_t wall,
		       const char *word, const char *ending, struct bd_error *error)
{
	time_t seconds = (time_t)(wall / NS_PER_S);
	char stamp[32];
	struct tm parts;

	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
	if (snprintf(file->path, sizeof(file->path), "%s/backdraft-%s.%03uZ-%s%s", directory, stamp,
		     (unsigned int)(wall % NS_PER_S / NS_PER_MS), word,
		     ending) >= (int)sizeof(file->path))
		return fail(error, -ENAMETOOLONG, "the name of the snapshot directory is too long");
	return 0;
}

static int open_output(struct output_file *output, const char *path, struct bd_error *error)
{
	AUTO_FREE char *directory = strndup(path, path_base(path) - path);

	if (!directory)
		return fail_no_memory(error);

	int err = trusted_path_mkdir(directory, 0750);

	/* The output meets the same link, and explains. */
	if (err && err != -EEXIST && err != -EUNTRUSTED)
		return fail(error, err, "cannot make %s: %s", directory, errno_text(err));
	err = output_file_init(output, path, error);
	output->for_group = true;
	return err;
}

int snapshot_dir_check(const char *directory, struct bd_error *error)
{
	CLEANUP(output_file_deinit) struct output_file output = {0};
	struct snapshot_file file;
	int err = snapshot_file_name(&file, directory, 0, "check", "", error)
			  ?: open_output(&output, file.path, error);

	/* A full disk is no reason not to profile, and may have room by the time it matters. */
	return err == -ENOSPC || err == -EDQUOT ? 0 : err;
}

bool snapshot_dir_has_other_group(const char *directory)
{
	struct stat status;

	return stat(directory, &status) == 0 && !(status.st_mode & S_ISGID) &&
	       status.st_gid != getegid() && !group_member(status.st_gid);
}

static int is_snapshot(const struct dirent *entry)
{
	return fnmatch(NAME_PATTERN, entry->d_name, 0) == 0;
}

static bool describe(int directory, const char *name, struct saved_snapshot *snapshot)
{
	struct tm parts = {0};
	const char *rest = strptime(name, "backdraft-%Y%m%dT%H%M%S.", &parts);
	struct stat status;

	if (!rest || fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
	    !S_ISREG(status.st_mode))
		return false;

	const char *word = strchr(rest, '-') + 1;

	snapshot->wall = timegm(&parts) * NS_PER_S + strtoull(rest, NULL, 10) * NS_PER_MS;
	snapshot->size = status.st_size;
	text_clean(snapshot->name, sizeof(snapshot->name), name, strlen(name));
	text_clean(snapshot->word, sizeof(snapshot->word), word, strcspn(word, "."));
	return true;
}

void snapshot_dir_list(const char *directory, saved_snapshot_list *snapshots)
{
	AUTO_CLOSE int fd = trusted_path_open(AT_FDCWD, directory);
	struct dirent **entries = NULL;
	int count = fd < 0 ? 0 : scandirat(fd, ".", &entries, is_snapshot, alphasort), err = 0;

	for (int i = 0; i < count; i++) {
		struct saved_snapshot snapshot;

		if (!err && describe(fd, entries[i]->d_name, &snapshot))
			err = vec_push(snapshots, snapshot);
		free(entries[i]);
	}
	free(entries);
}

/* Keeps the newest snapshots that fit in `room`. */
static int make_room(int directory, uint64_t room, unsigned int *removed)
{
	struct dirent **entries;
	int count = scandirat(directory, ".", &entries, is_snapshot, alphasort), err = 0;
	uint64_t total = 0;

	if (count < 0)
		return last_errno();
	while (count--) {
		AUTO_FREE struct dirent *entry = entries[count];
		struct stat status;

		if (fstatat(directory, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
		    !S_ISREG(status.st_mode))
			continue;
		total += status.st_size;
		if (total <= room)
			continue;
		if (unlinkat(directory, entry->d_name, 0) == 0)
			++*removed;
		else if (errno != ENOENT)
			err = last_errno();
	}
	free(entries);
	return err;
}

/* In memory first, since the room that it needs must be made before the disk is touched. */
static int render(const struct bd_profile *profile, const struct bd_write_options *options,
		  char **bytes, size_t *size, struct bd_error *error)
{
	AUTO_CLOSE int fd = memfd_create("snapshot", MFD_CLOEXEC);
	int err = fd < 0 ? fail_no_memory(error) : bd_profile_write(profile, fd, options, error);

	if (err)
		return err;
	lseek(fd, 0, SEEK_SET);
	return read_to_end(fd, SSIZE_MAX, bytes, size) ? fail_no_memory(error) : 0;
}

int snapshot_file_save(struct snapshot_file *file, const struct bd_profile *profile,
		       const char *title, uint64_t limit, struct bd_error *error)
{
	const struct bd_write_options options = {
		.size = sizeof(options),
		.format = bd_format_for_path(file->path),
		.title = title,
	};
	CLEANUP(output_file_deinit) struct output_file output = {0};
	AUTO_FREE char *bytes = NULL;
	size_t size = 0;
	int err = render(profile, &options, &bytes, &size, error)
			  ?: open_output(&output, file->path, error);

	if (err)
		return err;
	file->size = size;
	if (size > limit)
		return fail(error, -EFBIG, "it takes %s, and --snapshot-limit is %s",
			    show_size(size).text, show_size(limit).text);
	err = make_room(output.directory, limit - size, &file->removed);
	if (err)
		return fail(error, err, "cannot remove older snapshots: %s", errno_text(err));
	return output_file_save(&output, bytes, size, error);
}
