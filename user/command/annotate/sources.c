/* Finds a recorded source file, and judges whether it is the one that was running. */
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "command/annotate/annotator.h"

#define FILE_BYTES_MAX (32 * MIB)
#define ALL_BYTES_MAX (512 * MIB)
#define TAB_WIDTH 8
/* A linker's output and the sources of its package may be stamped in either order. */
#define BUILD_SLACK_S 2

/* libiberty has it, but does not install its header. */
void *md5_buffer(const char *buffer, size_t size, void *digest);

static const struct {
	const char *name, *remark;
} statuses[] = {
	[SOURCE_VERIFIED] = {"verified", ""},
	[SOURCE_FOUND] = {"found", ""},
	[SOURCE_ELSEWHERE] = {"elsewhere", "The program ran in a container or on another host, so "
					   "this may be another file of the same name."},
	[SOURCE_NEWER_THAN_BINARY] =
		{"newer-than-binary",
		 "This file is newer than its binary, so lines may have moved."},
	[SOURCE_NEWER] = {"newer",
			  "This file is newer than the recording, so lines may have moved."},
	[SOURCE_DIFFERS] = {"differs", "This file differs from the one that the program was made "
				       "from, so lines may have moved."},
	[SOURCE_MISSING] = {"missing", "This file was not found: give --source-dir or --map-path."},
	[SOURCE_DENIED] = {"denied", "You have no permission to read this file."},
	[SOURCE_NOT_TEXT] = {"not-text", "This is not a regular file of text, so it is not shown."},
	[SOURCE_TOO_LARGE] = {"too-large", "This file is too large to show."},
};

const char *source_status_name(enum source_status status)
{
	return statuses[status].name;
}

const char *source_status_remark(enum source_status status)
{
	return statuses[status].remark;
}

struct source_search {
	struct annotator *annotator;
	const struct source_use *use;
	const char *recorded;
	const struct recorded_binary *binary; /* NULL for managed code */
	const uint8_t *md5;		      /* or NULL */
	struct source_file *best;
};

enum origin {
	ORIGIN_RECORDED_PATH,
	ORIGIN_USER,
	ORIGIN_SERVER,
};

static void source_file_deinit(struct source_file *file)
{
	free(file->path);
	free(file->text);
	vec_free(&file->line_starts);
}

void source_file_destroy(struct source_file *file)
{
	if (file)
		source_file_deinit(file);
	free(file);
}

static enum source_status read_text(struct source_file *file, int fd, size_t limit, size_t *size)
{
	int err = read_to_end(fd, limit, &file->text, size);

	if (err)
		return err == -EFBIG || err == -ENOMEM ? SOURCE_TOO_LARGE : SOURCE_NOT_TEXT;
	if (strlen(file->text) != *size)
		return SOURCE_NOT_TEXT;
	for (size_t at = text_starts_with(file->text, "\xef\xbb\xbf") ? 3 : 0; at < *size; at++) {
		if (vec_push(&file->line_starts, at))
			return SOURCE_TOO_LARGE;
		at += strcspn(file->text + at, "\r\n");
		at += text_starts_with(file->text + at, "\r\n");
	}
	return SOURCE_FOUND;
}

static bool ran_elsewhere(const struct source_search *search)
{
	const struct bd_profile *profile = search->annotator->profile;
	struct utsname here;

	return search->use->in_container ||
	       (profile->info.host && uname(&here) == 0 &&
		strcmp(here.nodename, profile_string(profile, profile->info.host)) != 0);
}

static enum source_status judge(const struct source_search *search, const struct source_file *file,
				size_t size, struct timespec modified, enum origin origin)
{
	uint64_t recorded = search->annotator->profile->info.wall_start;
	uint32_t digest[MD5_BYTES / sizeof(uint32_t)];

	if (search->md5)
		return memcmp(md5_buffer(file->text, size, digest), search->md5, MD5_BYTES)
			       ? SOURCE_DIFFERS
			       : SOURCE_VERIFIED;
	if (origin == ORIGIN_SERVER)
		return SOURCE_FOUND;
	if (recorded && (uint64_t)modified.tv_sec * NS_PER_S + modified.tv_nsec > recorded)
		return SOURCE_NEWER;
	if (search->use->last_line > file->line_starts.count)
		return SOURCE_DIFFERS;
	if (search->binary && search->binary->is_local &&
	    modified.tv_sec - BUILD_SLACK_S > search->binary->code->modified.tv_sec)
		return SOURCE_NEWER_THAN_BINARY;
	return origin == ORIGIN_RECORDED_PATH && ran_elsewhere(search) ? SOURCE_ELSEWHERE
								       : SOURCE_FOUND;
}

/* Takes `opened` over, which may be a negative errno. Returns whether the search is over. */
static bool try_file(struct source_search *search, int opened, const char *path, enum origin origin)
{
	size_t room = ALL_BYTES_MAX - MIN(search->annotator->source_bytes, ALL_BYTES_MAX), size = 0;
	CLEANUP(source_file_deinit) struct source_file file = {0};
	struct source_file *best = search->best, other;
	char clean[STRING_MAX];
	AUTO_CLOSE int fd = opened;
	struct stat status;

	if (fd < 0 && fd != -EACCES && fd != -EINVAL)
		return false;
	if (fd < 0 || fstat(fd, &status) != 0)
		file.status = fd == -EACCES ? SOURCE_DENIED : SOURCE_NOT_TEXT;
	else if ((uint64_t)status.st_size > MIN(room, FILE_BYTES_MAX))
		file.status = SOURCE_TOO_LARGE;
	else if ((file.status = read_text(&file, fd, FILE_BYTES_MAX, &size)) == SOURCE_FOUND)
		file.status = judge(search, &file, size, status.st_mtim, origin);
	search->annotator->source_bytes += size + file.line_starts.count * sizeof(uint32_t);
	/* Only a checksum or a server can overrule the first file that there is. */
	if (best->status == SOURCE_MISSING ||
	    (file.status < MIN(best->status, SOURCE_MISSING) &&
	     (best->status > SOURCE_MISSING || search->md5 || origin == ORIGIN_SERVER))) {
		text_clean(clean, sizeof(clean), path, strlen(path));
		file.path = strdup(clean);
		other = *best;
		*best = file;
		file = other;
	}
	return best->status <= SOURCE_FOUND;
}

static bool try_path(struct source_search *search, const char *path, enum origin origin)
{
	return try_file(search, open_regular_in_root(-1, path), path, origin);
}

/* Tries ever shorter ends of the recorded path in each directory, down to the file's name. */
static bool try_directories(struct source_search *search)
{
	char path[PATH_MAX];

	for (const char *end = search->recorded; end; end = strchr(end, '/')) {
		end += strspn(end, "/");
		option_list_for_each(directory, search->annotator->settings->source_dirs) {
			if (snprintf(path, sizeof(path), "%s/%s", *directory, end) < PATH_MAX &&
			    try_path(search, path, ORIGIN_USER))
				return true;
		}
	}
	return false;
}

static bool try_local(struct source_search *search)
{
	char mapped[PATH_MAX];

	option_list_for_each(map, search->annotator->settings->path_maps) {
		if (path_map_apply(*map, search->recorded, mapped) &&
		    try_path(search, mapped, ORIGIN_USER))
			return true;
	}
	/* A file of the same name in some directory is a weaker clue than a whole path. */
	if (!ran_elsewhere(search) && try_path(search, search->recorded, ORIGIN_RECORDED_PATH))
		return true;
	return try_directories(search) ||
	       (ran_elsewhere(search) && try_path(search, search->recorded, ORIGIN_RECORDED_PATH));
}

const struct source_file *annotator_source(struct annotator *annotator, string_id path)
{
	const struct bd_profile *profile = annotator->profile;
	struct source_use *use = &annotator->uses[path];
	const struct profile_frame *frame = &profile->frames.items[use->frame];
	const char *build_id =
		profile_string(profile, profile->modules.items[frame->module].build_id);
	struct source_search search = {annotator, use, .recorded = profile_string(profile, path)};

	if (use->file || !(use->file = calloc(1, sizeof(*use->file))))
		return use->file;
	search.best = use->file;
	search.best->status = SOURCE_MISSING;
	if (!path)
		return use->file;
	if (frame->kind == FRAME_NATIVE)
		search.binary = annotator_binary(annotator, frame->module, false);
	if (search.binary && search.binary->symbolizer)
		search.md5 = symbolizer_source_md5(search.binary->symbolizer, frame->address,
						   search.recorded);
	/* Node names a module by its URL. */
	if (text_starts_with(search.recorded, "file:///"))
		search.recorded += strlen("file://");
	if (!try_local(&search) && search.binary && is_build_id(build_id) &&
	    *search.recorded == '/')
		try_file(&search,
			 downloads_fetch_source(&annotator->downloads, build_id, search.recorded),
			 "debuginfod", ORIGIN_SERVER);
	return use->file;
}

bool source_file_line(const struct source_file *file, uint32_t line, char text[SOURCE_LINE_MAX])
{
	char spaced[SOURCE_LINE_MAX + TAB_WIDTH];
	size_t length = 0;

	*text = '\0';
	if (file->status >= SOURCE_MISSING || !line || line > file->line_starts.count)
		return false;
	for (const char *at = file->text + file->line_starts.items[line - 1];
	     !strchr("\r\n", *at) && length < SOURCE_LINE_MAX; at++) {
		do
			spaced[length++] = (char)(*at == '\t' ? ' ' : *at);
		while (*at == '\t' && length % TAB_WIDTH);
	}
	text_clean(text, SOURCE_LINE_MAX, spaced, length);
	return true;
}
