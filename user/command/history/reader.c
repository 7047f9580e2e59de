#include "command/history/reader.h"

static bool overlaps(const struct history_file *file, uint64_t from, uint64_t to)
{
	return (!file->end || file->end > from) && (!to || file->start < to);
}

static int list(const struct history_reader *reader, history_list *files, struct bd_error *error)
{
	files->count = 0;

	int err = history_list_files(reader->directory, files, NULL);

	return err ? fail(error, err, "cannot list the history: %s", errno_text(err)) : 0;
}

/* Finds the place at which to go on in a new listing: that of the file which holds `number`. */
static int resume(const history_list *files, uint64_t number, size_t *at)
{
	for (*at = 0; *at < files->count && files->items[*at].last < number;)
		++*at;
	return *at < files->count && files->items[*at].first < number ? -ESTALE : 0;
}

int history_walk(const struct history_reader *reader, uint64_t from, uint64_t to,
		 history_visit_fn *visit, void *context, struct bd_error *error)
{
	AUTO_VEC history_list files = {0};
	int err = list(reader, &files, error);
	unsigned int misses = 0;

	for (size_t at = 0; at < files.count && !err;) {
		const struct history_file file = files.items[at++];

		if (reader->abandoned && *reader->abandoned)
			return fail(error, -ECANCELED, "nobody waits for the answer");
		if (!overlaps(&file, from, to))
			continue;
		err = visit(reader, &file, context, error);
		misses = err == -ENOENT ? misses + 1 : 0;
		if (misses && misses < HISTORY_READ_TRIES)
			err = list(reader, &files, error) ?: resume(&files, file.first, &at);
	}
	if (err == -ESTALE)
		return fail(error, err,
			    "the history changes faster than it can be read: choose a "
			    "shorter span");
	return err;
}

struct merging {
	const struct bd_filter *filter;
	struct profile_merger *merger;
};

static int merge_file(const struct history_reader *reader, const struct history_file *file,
		      void *context, struct bd_error *error)
{
	const struct merging *merging = context;
	struct bd_profile *profile;
	int err = history_file_read(reader->directory, file, reader->log, &profile, error);

	if (err == -EBADMSG || err == -EIO) {
		log_warning(reader->log, "%s", error->message);
		merging->merger->rollup.profile->info.incomplete = true;
		return 0;
	}
	err = err ?: merger_add_filtered(merging->merger, profile, merging->filter, error);
	bd_profile_destroy(profile);
	return err;
}

int history_read(const struct history_reader *reader, const struct bd_filter *filter,
		 struct profile_merger *merger, struct bd_error *error)
{
	struct merging merging = {filter, merger};

	return history_walk(reader, filter->from, filter->to, merge_file, &merging, error);
}

/* A name gives the times only to the second, and an open file's end not at all. */
static void cover_file(int directory, const struct history_file *file, uint64_t *start,
		       uint64_t *end)
{
	CLEANUP(usage_deinit) struct usage usage = {0};
	struct covered_part span = {file->start, MAX(file->start, file->end), 0};

	if (!history_file_usage(directory, file, &usage) && usage.coverage.count) {
		span.start = usage.coverage.items[0].start;
		span.end = usage.coverage.items[usage.coverage.count - 1].end;
	}
	*start = MIN(*start ?: UINT64_MAX, span.start);
	*end = MAX(*end, span.end);
}

void history_extent(int directory, uint64_t *start, uint64_t *end)
{
	AUTO_VEC history_list files = {0};

	if (history_list_files(directory, &files, NULL) || !files.count)
		return;

	const struct history_file *oldest = files.items, *newest = files.items;

	vec_for_each(file, &files) {
		if (file->start < oldest->start)
			oldest = file;
		if (MAX(file->start, file->end) >= MAX(newest->start, newest->end))
			newest = file;
	}
	vec_for_each(file, &files) {
		if (file->start == oldest->start || file == newest || !file->end)
			cover_file(directory, file, start, end);
	}
}
