#include "command/history/open_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* A file is read whole for any span of it, and each file repeats the names and stacks it uses. */
#define SAMPLES_MAX 750000
#define SPAN_MAX_NS (600 * NS_PER_S)
#define TABLE_BYTES_MAX (32 * MIB)

void open_file_deinit(struct open_file *open)
{
	if (open->encoder)
		close(open->fd);
	recording_encoder_destroy(open->encoder);
	merger_deinit(&open->merger);
	usage_deinit(&open->usage);
	*open = (struct open_file){0};
}

/* Takes back a write that failed halfway, so that what counts as given up is not there. */
static void abandon(struct open_file *open)
{
	if (ftruncate(open->fd, (off_t)open->size) == 0)
		fdatasync(open->fd);
	open_file_deinit(open);
}

int open_file_append(struct open_file *open, const struct bd_profile *slice, struct bd_error *error)
{
	struct bd_profile *profile = open->merger.rollup.profile;
	int err = merger_add(&open->merger, slice, NULL) ?: usage_add(&open->usage, slice, 0);

	err = err ?: recording_encoder_take(open->encoder, profile);
	err = err ?: recording_encoder_flush(open->encoder);
	if (err) {
		error_format(error, err, "cannot write %s: %s", open->file.name, errno_text(err));
		abandon(open);
		return err;
	}
	recording_encoder_drop_samples(open->encoder, profile);
	open->size = lseek(open->fd, 0, SEEK_CUR);
	open->file.bytes = history_bytes_on_disk(open->size);
	return 0;
}

static int start_encoder(struct open_file *open, int fd, struct bd_error *error)
{
	AUTO_CLOSE int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0 || merger_init(&open->merger, 0, 0) ||
	    !(open->encoder = recording_encoder_create(copy)))
		return fail(error, -ENOMEM, "out of memory or descriptors");
	open->fd = take_fd(&copy);
	return 0;
}

int open_file_begin(struct open_file *open, const struct history_folder *folder, uint64_t number,
		    const struct bd_profile *slice, struct bd_error *error)
{
	CLEANUP(history_output_deinit) struct history_output output = {0};

	open->file = (struct history_file){
		.start = slice->info.wall_start, .first = number, .last = number};
	snprintf(open->file.host, sizeof(open->file.host), "%s",
		 profile_string(slice, slice->info.host));
	history_file_name(&open->file);

	int err = history_output_open(&output, folder, &open->file, error);

	err = err ?: start_encoder(open, output.file.fd, error);
	err = err ?: open_file_append(open, slice, error);
	err = err ?: output_file_publish(&output.file, error);
	if (err)
		open_file_deinit(open);
	return err;
}

/* The samples that are written already could not follow a change of rate. */
static bool has_same_events(const struct bd_profile *a, const struct bd_profile *b)
{
	bool same = a->events.count == b->events.count;

	for (size_t i = 0; same && i < a->events.count; i++) {
		const struct profile_event *ours = &a->events.items[i], *its = &b->events.items[i];

		same = ours->period == its->period &&
		       strcmp(profile_string(a, ours->name), profile_string(b, its->name)) == 0;
	}
	return same;
}

bool open_file_takes(const struct open_file *open, const struct bd_profile *slice,
		     uint64_t most_bytes)
{
	const struct bd_profile *profile = open->merger.rollup.profile;
	struct stat status;

	return open->encoder && slice->info.wall_start == profile->info.end &&
	       has_same_events(profile, slice) &&
	       strcmp(profile_string(profile, profile->info.host),
		      profile_string(slice, slice->info.host)) == 0 &&
	       open->size < most_bytes && open->usage.samples < SAMPLES_MAX &&
	       profile->info.end - profile->info.start < SPAN_MAX_NS &&
	       profile_bytes(profile) < TABLE_BYTES_MAX &&
	       /* Someone may have removed or emptied it to make room. */
	       fstat(open->fd, &status) == 0 && status.st_nlink &&
	       (uint64_t)status.st_size == open->size;
}

void open_file_finish(struct open_file *open, const struct history_folder *folder)
{
	struct history_file finished = open->file;

	if (!open->encoder)
		return;
	recording_encoder_take_usage(open->encoder, &open->usage);
	if (recording_encoder_finish(open->encoder) || fdatasync(open->fd))
		return abandon(open);
	finished.end = open->merger.rollup.profile->info.end;
	history_file_name(&finished);
	renameat(folder->directory, open->file.name, folder->directory, finished.name);
	open_file_deinit(open);
}
