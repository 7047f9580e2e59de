/* Writes the numbered files that SIGUSR2 asks for while `record --last` goes on. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "command/common/message.h"
#include "command/record/record.h"

/* The number goes before the ending that chooses the format, which may have two parts. */
static void number_path(const char *path, unsigned int number, char numbered[PATH_MAX])
{
	const char *name = path_base(path), *end = name + strlen(name);
	const char *ending = strrchr(name + 1, '.') ?: end;

	for (const char *dot = name; (dot = strchr(dot + 1, '.'));)
		if (bd_format_for_path(dot))
			ending = dot;
	snprintf(numbered, PATH_MAX, "%.*s.%u%s", (int)(ending - path), path, number, ending);
}

static bool is_taken(const struct outputs *outputs, unsigned int number)
{
	char path[PATH_MAX];
	struct stat status;

	vec_for_each(output, &outputs->list) {
		if (output->file.in_place)
			continue;
		number_path(output->path, number, path);
		if (!fstatat(output->file.directory, path_base(path), &status, AT_SYMLINK_NOFOLLOW))
			return true;
		vec_for_each(other, &outputs->list)
			if (strcmp(path_base(path), path_base(other->path)) == 0)
				return true;
	}
	return false;
}

/* Writes one output through a duplicate of its descriptors, which publishing closes. */
static int write_as(const struct outputs *outputs, const struct output *model, const char *path,
		    const struct bd_profile *profile)
{
	CLEANUP(outputs_deinit) struct outputs single = {.write = outputs->write};
	struct output copy = *model;

	copy.path = copy.file.path = path;
	if (path != model->path)
		copy.file.old_ending = NULL;
	copy.file.fd = fcntl(model->file.fd, F_DUPFD_CLOEXEC, 0);
	copy.file.directory = fcntl(model->file.directory, F_DUPFD_CLOEXEC, 0);
	if (vec_push(&single.list, copy)) {
		output_file_deinit(&copy.file);
		return failure_no_memory();
	}
	return outputs_write(&single, profile);
}

int flight_files_save(struct outputs *outputs, const struct bd_profile *profile,
		      unsigned int *number, struct writer *names)
{
	int status = STATUS_OK;
	char path[PATH_MAX];

	while (is_taken(outputs, ++*number))
		;
	vec_for_each(output, &outputs->list) {
		const char *kept = output->path;
		int written = STATUS_OK;

		if (!output->file.in_place) {
			number_path(output->path, *number, path);
			kept = path;
			written = write_as(outputs, output, path, profile);
		}
		written = written ?: write_as(outputs, output, output->path, profile);
		status = written ?: status;
		if (written)
			continue;
		/* What is there now is ours, and must not push the previous run's out of .old. */
		output->file.old_ending = NULL;
		writer_printf(names, "%s%s", names->buffer.count ? ", " : "", kept);
	}
	return status;
}
