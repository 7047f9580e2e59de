#include "command/history/files.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "command/common/units.h"
#include "recording/read.h"
#include "recording/usage_block.h"

#define DISK_BLOCK (4 * KIB)
#define LISTING_TRIES 5

static bool parse_stamp(const char *text, uint64_t *wall)
{
	struct tm parts = {0};
	const char *rest = strptime(text, STAMP_FORMAT, &parts);
	time_t seconds = timegm(&parts);

	*wall = (uint64_t)seconds * NS_PER_S;
	return rest && !*rest && seconds >= 0 && (uint64_t)seconds < INT64_MAX / NS_PER_S;
}

void history_file_name(struct history_file *file)
{
	file->start -= file->start % NS_PER_S;
	file->end += (NS_PER_S - file->end % NS_PER_S) % NS_PER_S;
	for (char *at = file->host; *at; at++) {
		if (!isascii(*at) || (!isalnum(*at) && *at != '.'))
			*at = '-';
	}
	if (!*file->host)
		strcpy(file->host, "unnamed");
	snprintf(file->name, sizeof(file->name), "%s_%s_%" PRIu64 "-%" PRIu64 "_%llus_%s.bdr",
		 show_stamp(file->start).text, file->end ? show_stamp(file->end).text : "open",
		 file->first, file->last, file->step / NS_PER_S, file->host);
}

bool history_file_parse(const char *name, struct history_file *file)
{
	char start[17], end[17], first[16], last[16], step[7], rest[sizeof(file->host) + 4];

	*file = (struct history_file){0};
	if (sscanf(name, "%16[^_]_%16[^_]_%15[0-9]-%15[0-9]_%6[0-9]s_%68s", start, end, first, last,
		   step, rest) != 6 ||
	    strlen(rest) <= strlen(".bdr") || !parse_stamp(start, &file->start) ||
	    (strcmp(end, "open") != 0 && !parse_stamp(end, &file->end)))
		return false;
	file->first = strtoull(first, NULL, 10);
	file->last = strtoull(last, NULL, 10);
	file->step = strtoull(step, NULL, 10) * NS_PER_S;
	memcpy(file->host, rest, strlen(rest) - strlen(".bdr"));
	history_file_name(file);
	return file->first <= file->last && strcmp(file->name, name) == 0;
}

uint64_t history_bytes_on_disk(uint64_t size)
{
	return ALIGN_UP(size, DISK_BLOCK);
}

/* A file comes before those that it replaces. */
static int compare_files(const void *left, const void *right)
{
	const struct history_file *a = left, *b = right;

	return COMPARE(a->first, b->first) ?: COMPARE(b->step, a->step) ?: COMPARE(b->last, a->last) ?: COMPARE(b->end, a->end) ?: strcmp(a->name, b->name);
}

static bool is_replaced(const struct history_file *file, const history_list *older)
{
	for (size_t i = older->count; i-- > 0;) {
		const struct history_file *other = &older->items[i];

		if (strcmp(other->host, file->host) == 0)
			return file->last <= other->last && file->start >= other->start &&
			       file->start <= other->end &&
			       (other->step > file->step ||
				other->last - other->first > file->last - file->first ||
				!file->end);
	}
	return false;
}

static int read_names(DIR *listing, history_list *files)
{
	const struct dirent *entry;

	files->count = 0;
	rewinddir(listing);
	while (errno = 0, (entry = readdir(listing))) {
		struct history_file file;
		struct stat status;

		if (!history_file_parse(entry->d_name, &file) ||
		    fstatat(dirfd(listing), file.name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
		    !S_ISREG(status.st_mode))
			continue;
		file.bytes = history_bytes_on_disk(status.st_size);
		if (vec_push(files, file))
			return -ENOMEM;
	}
	return -errno;
}

/* A listing that crosses a merge could miss both the new file and the old ones. */
static int read_steady_names(int directory, history_list *files)
{
	int fd = open_at(directory, ".", O_RDONLY | O_DIRECTORY);
	CLEANUP(close_directory) DIR *listing = directory_from(fd);
	struct stat before = {0}, after = {0};
	int err = listing ? 0 : MIN(fd, 0) ?: -ENOMEM;

	for (int tries = 0; !err && tries < LISTING_TRIES; tries++) {
		fstat(fd, &before);
		err = read_names(listing, files);
		fstat(fd, &after);
		if (!memcmp(&before.st_mtim, &after.st_mtim, sizeof(after.st_mtim)))
			break;
	}
	return err;
}

int history_list_files(int directory, history_list *files, history_list *replaced)
{
	AUTO_VEC history_list all = {0};
	int err = read_steady_names(directory, &all);

	vec_sort(&all, compare_files);
	vec_for_each(file, &all) {
		history_list *list = is_replaced(file, files) ? replaced : files;

		if (list && !err)
			err = vec_push(list, *file);
	}
	return err;
}

static int open_file(int directory, const struct history_file *file)
{
	AUTO_CLOSE int found = open_at(directory, file->name, O_PATH | O_NOFOLLOW);

	return found < 0 ? found : reopen_regular(found);
}

int history_file_read(int directory, const struct history_file *file, const struct logger *log,
		      struct bd_profile **profile, struct bd_error *error)
{
	AUTO_CLOSE int fd = open_file(directory, file);

	*profile = NULL;
	if (fd < 0)
		return fail(error, fd, "cannot open %s: %s", file->name, errno_text(fd));

	int err = recording_read(fd, file->name, !file->end, log, profile, error);

	return err == -E2BIG || err == -EPROTONOSUPPORT ? -EBADMSG : err;
}

int history_file_usage(int directory, const struct history_file *file, struct usage *usage)
{
	AUTO_CLOSE int fd = open_file(directory, file);
	int err = fd < 0 ? fd : file->end ? usage_block_read(fd, usage) : -ENODATA;
	struct bd_profile *profile = NULL;

	if (err == -ENODATA)
		err = history_file_read(directory, file, NULL, &profile, NULL)
			      ?: usage_add(usage, profile, 0);
	bd_profile_destroy(profile);
	return err;
}
