#include "command/input/sources.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "command/common/message.h"
#include "command/history/reader.h"
#include "command/input/agent_client.h"
#include "recording/read.h"

/* How far below a directory without recordings to look, as for a folder for each host. */
#define DEPTH_MAX 4

static const struct logger command_log = {.write = print_log};

void input_sources_deinit(struct input_sources *sources)
{
	vec_for_each(source, &sources->list) {
		free(source->path);
		bd_profile_destroy(source->kept);
	}
	vec_free(&sources->list);
	free(sources->name);
}

static int add(struct input_sources *sources, enum source_kind kind, const char *path,
	       bool was_found)
{
	AUTO_FREE char *copy = strdup(path);
	struct stat status = {0};

	if (kind != SOURCE_AGENT && strcmp(path, "-") != 0 && stat(path, &status) == 0) {
		vec_for_each(known, &sources->list) {
			if (known->inode == status.st_ino && known->device == status.st_dev)
				kind = SOURCE_REPEATED;
		}
	}
	if (!copy || vec_reserve(&sources->list, 1))
		return -ENOMEM;
	sources->list.items[sources->list.count++] = (struct input_source){
		kind, TAKE(copy), was_found, NULL, status.st_dev, status.st_ino};
	return 0;
}

static char *join(const char *directory, const char *name)
{
	const char *slash = text_ends_with(directory, "/") ? "" : "/";
	char *path;

	return asprintf(&path, "%s%s%s", directory, slash, name) < 0 ? NULL : path;
}

static bool has_type(const char *path, mode_t type)
{
	struct stat status;

	return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

/* A history passes over links, so a link to one of its files counts as any other recording. */
static int add_recording(struct input_sources *sources, const char *directory, const char *name,
			 bool *has_history)
{
	AUTO_FREE char *path = join(directory, name);
	struct history_file file;
	struct stat status;

	if (!path)
		return -ENOMEM;
	if (history_file_parse(name, &file) && (lstat(path, &status) || S_ISREG(status.st_mode))) {
		bool is_first = !*has_history;

		*has_history = true;
		return is_first ? add(sources, SOURCE_HISTORY, directory, true) : 0;
	}
	if ((text_ends_with(name, ".bdr") || text_ends_with(name, ".bdr.gz")) &&
	    has_type(path, S_IFREG))
		return add(sources, SOURCE_FILE, path, true);
	return 0;
}

static int add_directory(struct input_sources *sources, const char *path, int depth,
			 struct bd_error *error);

static int add_folder(struct input_sources *sources, const char *directory, const char *name,
		      int depth, struct bd_error *error)
{
	AUTO_FREE char *path = join(directory, name);

	if (!path)
		return -ENOMEM;
	return depth < DEPTH_MAX && has_type(path, S_IFDIR)
		       ? add_directory(sources, path, depth + 1, error)
		       : 0;
}

/* An agent's snapshots repeat the samples of the history beside them, so that comes first. */
static int add_directory(struct input_sources *sources, const char *path, int depth,
			 struct bd_error *error)
{
	const size_t before = sources->list.count;
	struct dirent **entries;
	int count = scandir(path, &entries, is_visible, alphasort);
	bool has_history = false;

	if (count < 0)
		return fail(error, last_errno(), "cannot open %s: %s", path, errno_text(-errno));

	int err = add_folder(sources, path, HISTORY_FOLDER, depth, error);
	bool is_settled = sources->list.count > before;

	for (int i = 0; i < count && !err && !is_settled; i++)
		err = add_recording(sources, path, entries[i]->d_name, &has_history);
	is_settled = sources->list.count > before;
	for (int i = 0; i < count && !err && !is_settled; i++)
		err = add_folder(sources, path, entries[i]->d_name, depth, error);
	while (count--)
		free(entries[count]);
	free(entries);
	return err;
}

static int add_operand(struct input_sources *sources, const char *operand, struct bd_error *error)
{
	const size_t before = sources->list.count;

	if (is_agent_address(operand))
		return add(sources, SOURCE_AGENT, operand, false);
	if (strcmp(operand, "-") == 0 || !has_type(operand, S_IFDIR))
		return add(sources, SOURCE_FILE, operand, false);

	int err = add_directory(sources, operand, 0, error);

	if (!err && sources->list.count == before)
		return fail(error, -ENODATA, "%s is a directory with no recordings (.bdr) in it",
			    operand);
	return err;
}

static const char *file_name(const char *path)
{
	return strcmp(path, "-") == 0 ? "standard input" : path;
}

int input_sources_find(struct input_sources *sources, char *const *operands, size_t count,
		       struct bd_error *error)
{
	AUTO_FREE char *first = is_agent_address(operands[0]) ? agent_address_show(operands[0])
							      : strdup(file_name(operands[0]));
	int err = first ? 0 : -ENOMEM;

	for (size_t i = 0; i < count && !err; i++)
		err = add_operand(sources, operands[i], error);
	if (!err && count == 1)
		sources->name = TAKE(first);
	else if (!err && asprintf(&sources->name, "%s and %zu more", first, count - 1) < 0)
		sources->name = NULL;
	return err == -ENOMEM || (!err && !sources->name) ? fail_no_memory(error) : err;
}

int input_read_file(const char *path, const struct logger *log, struct bd_profile **profile,
		    struct bd_error *error)
{
	bool is_stdin = strcmp(path, "-") == 0;
	AUTO_CLOSE int fd = is_stdin ? -1 : open_at(AT_FDCWD, path, O_RDONLY | O_NOCTTY);
	const struct bd_read_options options = {
		.size = sizeof(options),
		.name = file_name(path),
		.on_log = log ? log->write : NULL,
	};
	struct history_file file;

	*profile = NULL;
	if (!is_stdin && fd < 0)
		return fail(error, fd, "cannot open %s: %s", path, errno_text(fd));
	if (history_file_parse(path_base(path), &file) && !file.end)
		return recording_read(fd, path, true, log, profile, error);
	return bd_profile_read(is_stdin ? STDIN_FILENO : fd, &options, profile, error);
}

static int cover_file(struct input_source *source, struct profile_info *extent,
		      struct bd_error *error)
{
	bool is_pipe = strcmp(source->path, "-") == 0 || !has_type(source->path, S_IFREG);
	struct bd_profile *profile = source->kept;
	int err = profile ? 0
			  : input_read_file(source->path, is_pipe ? &command_log : NULL, &profile,
					    error);

	/* The merge says what is wrong with a file that it can read again. */
	if (err)
		return is_pipe ? err : 0;

	const struct profile_info *info = &profile->info;

	if (info->wall_start) {
		extent->start = MIN(extent->start ?: UINT64_MAX, info->wall_start);
		extent->end = MAX(extent->end, info->wall_start + info->end - info->start);
	}
	if (is_pipe)
		source->kept = profile;
	else
		bd_profile_destroy(profile);
	return 0;
}

int input_sources_extent(struct input_sources *sources, struct profile_info *extent,
			 struct bd_error *error)
{
	int err = 0;

	*extent = (struct profile_info){0};
	vec_for_each(source, &sources->list) {
		AUTO_CLOSE int directory = source->kind == SOURCE_HISTORY
						   ? open_at(AT_FDCWD, source->path, O_PATH)
						   : -1;

		if (directory >= 0)
			history_extent(directory, &extent->start, &extent->end);
		else if (source->kind == SOURCE_FILE && !err)
			err = cover_file(source, extent, error);
	}
	extent->wall_start = extent->start;
	return err;
}

static int merge_history(const char *path, const struct bd_filter *filter,
			 struct profile_merger *merger, struct bd_error *error)
{
	AUTO_CLOSE int directory = open_at(AT_FDCWD, path, O_PATH);
	const struct history_reader reader = {directory, &command_log, NULL};

	if (directory < 0)
		return fail(error, directory, "cannot open %s: %s", path, errno_text(directory));
	return history_read(&reader, filter, merger, error);
}

/* A recording of which nothing can be read costs only itself. Any other mistake is the user's. */
static bool is_just_damaged(const struct input_source *source, int err)
{
	return err == -EBADMSG || ((source->was_found || text_ends_with(source->path, ".bdr")) &&
				   (err == -ENODATA || err == -EINVAL || err == -EILSEQ));
}

static int merge_file(struct input_source *source, const struct bd_filter *filter,
		      struct profile_merger *merger, struct bd_error *error)
{
	struct bd_profile *profile = source->kept;
	int err = profile ? 0 : input_read_file(source->path, &command_log, &profile, error);
	struct bd_error cause;

	if (err && is_just_damaged(source, err)) {
		print_warning("%s; going on without it", error->message);
		merger->rollup.profile->info.incomplete = true;
		return 0;
	}
	if (err)
		return err;
	if (profile->aux.chunks.count)
		print_warning("%s: hardware trace is left out of a merge", source->path);
	err = merger_add_filtered(merger, profile, filter, &cause);
	if (strcmp(source->path, "-") == 0 || !has_type(source->path, S_IFREG))
		source->kept = profile;
	else
		bd_profile_destroy(profile);
	if (err == -EEXIST)
		return fail(error, err, "%s", cause.message);
	return err ? fail(error, err, "cannot merge %s: %s", file_name(source->path), cause.message)
		   : 0;
}

static int merge_agent(const struct input_sources *sources, const char *address,
		       const struct input_filter *selection, struct profile_merger *merger,
		       struct bd_error *error)
{
	struct profile_info *merged = &merger->rollup.profile->info;
	struct bd_profile *profile = NULL;
	int err = agent_fetch(address, sources->token_file, selection, &profile, error)
			  ?: merger_add(merger, profile, error);

	if (!err)
		merged->unheld_ns = MAX(merged->unheld_ns, profile->info.unheld_ns);
	bd_profile_destroy(profile);
	return err;
}

static int begin_input(const struct input_source *source, struct profile_merger *merger)
{
	AUTO_FREE char *name = source->kind == SOURCE_AGENT ? agent_address_show(source->path)
							    : strdup(file_name(source->path));

	return name ? repeats_begin_input(&merger->repeats, name) : -ENOMEM;
}

int input_sources_merge(struct input_sources *sources, const struct input_filter *selection,
			const struct bd_filter *filter, struct profile_merger *merger,
			struct bd_error *error)
{
	int err = 0;

	for (size_t i = 0; i < sources->list.count && !err; i++) {
		struct input_source *source = &sources->list.items[i];

		if (sources->list.count > 1 && begin_input(source, merger))
			err = fail_no_memory(error);
		else if (source->kind == SOURCE_AGENT)
			err = merge_agent(sources, source->path, selection, merger, error);
		else if (source->kind == SOURCE_HISTORY)
			err = merge_history(source->path, filter, merger, error);
		else if (source->kind == SOURCE_FILE)
			err = merge_file(source, filter, merger, error);
	}
	return err;
}
