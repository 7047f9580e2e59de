#include "command/history/folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "command/common/caller.h"
#include "command/common/trusted_path.h"
#include "recording/encoder.h"

#define DIRECTORY_MODE 0750

/* Whoever may read the snapshots may read the history. Otherwise no group may. */
static void share(int directory)
{
	struct caller caller = caller_identify();
	struct stat parent;

	if (fstatat(directory, "..", &parent, 0) != 0 ||
	    fchown(directory, (uid_t)-1, parent.st_gid) != 0)
		fchmod(directory, 0700);
	if (caller.through_sudo && fchown(directory, caller.uid, (gid_t)-1) != 0)
		return;
}

static bool is_shared(int directory)
{
	struct stat status;

	return fstat(directory, &status) == 0 && status.st_mode & S_IXGRP;
}

static int open_directory(const char *path)
{
	AUTO_FREE char *parent = strndup(path, path_base(path) - path);
	int above = parent ? trusted_path_mkdir(parent, DIRECTORY_MODE) : -ENOMEM;
	int made = above && above != -EEXIST ? above : trusted_path_mkdir(path, DIRECTORY_MODE);
	AUTO_CLOSE int found = trusted_path_open(AT_FDCWD, path);

	if (found < 0)
		return found == -ENOENT && made ? made : found;

	int directory = open_at(found, ".", O_RDONLY | O_DIRECTORY);

	if (directory >= 0 && !made)
		share(directory);
	return directory;
}

int history_folder_lock(struct history_folder *folder, struct bd_error *error)
{
	AUTO_CLOSE int directory = open_directory(folder->path);
	int err = directory < 0				? directory
		  : flock(directory, LOCK_EX | LOCK_NB) ? last_errno()
							: 0;

	if (err == -EWOULDBLOCK)
		return fail(error, err,
			    "another agent keeps its history in %s: give each its own "
			    "--snapshot-dir",
			    folder->path);
	if (err == -EUNTRUSTED)
		return fail(error, -EPERM,
			    "%s leads through a link that another user or a container made",
			    folder->path);
	if (err)
		return fail(error, err, "cannot use %s: %s; --snapshot-dir chooses another place",
			    folder->path, errno_text(err));
	folder->directory = take_fd(&directory);
	return 0;
}

bool history_folder_is_there(const struct history_folder *folder)
{
	struct stat locked, named;

	return fstat(folder->directory, &locked) == 0 && stat(folder->path, &named) == 0 &&
	       locked.st_dev == named.st_dev && locked.st_ino == named.st_ino;
}

int history_output_open(struct history_output *output, const struct history_folder *folder,
			const struct history_file *file, struct bd_error *error)
{
	if (asprintf(&output->path, "%s/%s", folder->path, file->name) < 0) {
		output->path = NULL;
		return fail_no_memory(error);
	}

	int err = output_file_init(&output->file, output->path, error);

	output->file.for_group = is_shared(folder->directory);
	return err ?: output_file_open(&output->file, error);
}

void history_output_deinit(struct history_output *output)
{
	output_file_deinit(&output->file);
	free(output->path);
}

static int write_recording(int fd, const struct bd_profile *profile, const struct usage *usage)
{
	struct recording_encoder *encoder = recording_encoder_create(fd);

	if (!encoder)
		return -ENOMEM;
	recording_encoder_take(encoder, profile);
	recording_encoder_take_usage(encoder, usage);

	int err = recording_encoder_finish(encoder);

	recording_encoder_destroy(encoder);
	return err ?: fdatasync(fd) ? last_errno() : 0;
}

int history_folder_save(const struct history_folder *folder, const struct history_file *file,
			const struct bd_profile *profile, const struct usage *usage,
			struct bd_error *error)
{
	CLEANUP(history_output_deinit) struct history_output output = {0};
	int err = history_output_open(&output, folder, file, error);

	if (err)
		return err;
	err = write_recording(output.file.fd, profile, usage);
	if (err)
		return output_file_fail(&output.file, err, error);
	err = output_file_publish(&output.file, error);
	if (!err)
		fsync(folder->directory);
	return err;
}

int history_folder_remove(const struct history_folder *folder, const struct history_file *file)
{
	return unlinkat(folder->directory, file->name, 0) && errno != ENOENT ? last_errno() : 0;
}
