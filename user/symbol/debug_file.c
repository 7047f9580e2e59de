#include "symbol/debug_file.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/elf_contents.h"
#include "binary/mounts.h"
#include "symbol/dwarf/reader.h"

#define LINK_MAX_BYTES (PATH_MAX + 2 * BUILD_ID_MAX)
#define CHECKSUMMED_MAX (4 * GIB)
#define CHUNK_BYTES (256 * KIB)

struct debug_finder {
	const char *build_id; /* may be empty */
	bool has_checksum;
	uint32_t checksum;
	int level; /* the enum debug_level that a file must exceed, or -1 */
	bool any_will_do;
	bool is_copy; /* the binary is a copy, perhaps because we may not enter its directory */
	struct debug_file *found;
	struct bd_error *problem;
};

enum debug_level debug_level(const struct elf_file *file)
{
	struct elf_section section;

	if (has_dwarf(file))
		return DEBUG_DWARF;
	return elf_file_section(file, ".symtab", &section) ? DEBUG_SYMBOLS : DEBUG_EXPORTS;
}

static bool has_checksum(struct elf_file *file, uint32_t wanted)
{
	AUTO_FREE uint8_t *chunk = malloc(CHUNK_BYTES);
	uLong checksum = 0;

	/* A sparse file could claim any size for nothing. */
	if (!chunk || file->size > MIN(CHECKSUMMED_MAX, 64 * MIB + 64 * elf_file_stored_size(file)))
		return false;
	for (uint64_t at = 0; at < file->size; at += CHUNK_BYTES) {
		size_t size = MIN(CHUNK_BYTES, file->size - at);

		if (elf_file_read_once(file, at, chunk, size))
			return false;
		checksum = crc32(checksum, chunk, size);
	}
	return checksum == wanted;
}

static bool is_wanted(const struct debug_finder *finder, struct elf_file *file)
{
	if (finder->build_id[0] && file->build_id[0])
		return strcmp(finder->build_id, file->build_id) == 0;
	return finder->has_checksum && has_checksum(file, finder->checksum);
}

/* Whether a path that does not resolve fails at a link, and not for want of a file. */
static bool ends_at_link(int root, const char *path)
{
	char parent[PATH_MAX], *slash;
	struct stat status;

	snprintf(parent, sizeof(parent), "%s", path);
	while ((slash = strrchr(parent, '/'))) {
		AUTO_CLOSE int directory = -1;

		*slash = '\0';
		directory = resolve_in_root(root, parent[0] ? parent : "/");
		if (directory >= 0)
			return !fstatat(directory, slash + 1, &status, AT_SYMLINK_NOFOLLOW) &&
			       S_ISLNK(status.st_mode);
	}
	return false;
}

static void note_unopened(struct debug_finder *finder, int root, const char *path, int err)
{
	const char *why = err == -EINVAL ? "not a regular file" : errno_text(err);

	if (err == -EACCES && finder->is_copy) {
		AUTO_CLOSE int found = resolve_in_root(root, path);

		if (found < 0)
			return;
	}
	if (err == -ENOENT || err == -ENOTDIR || err == -ENAMETOOLONG || err == -EXDEV ||
	    err == -ELOOP) {
		if (!ends_at_link(root, path))
			return;
		why = "a link that leads nowhere within its root";
	}
	error_format(finder->problem, err, "cannot use %s: %s", path, why);
}

/* Keeps `file` if it is wanted, and the best so far. */
static void consider(struct debug_finder *finder, struct elf_file *file, int root, const char *path)
{
	if (elf_file_is_cut_short(file)) {
		error_format(finder->problem, -ENOEXEC, "cannot use %s: it is cut short", path);
	} else if (!is_wanted(finder, file)) {
		error_format(finder->problem, -ESTALE, "cannot use %s: it is from another build",
			     path);
	} else if ((int)debug_level(file) > finder->level) {
		elf_file_close(finder->found->elf);
		finder->level = finder->any_will_do ? DEBUG_DWARF : debug_level(file);
		finder->found->elf = TAKE(file);
		finder->found->root = root;
		snprintf(finder->found->path, sizeof(finder->found->path), "%s", path);
	}
	elf_file_close(file);
}

static PRINTF_LIKE(3) void try_path(struct debug_finder *finder, int root, const char *format, ...)
{
	struct elf_file *file;
	struct bd_error error;
	char path[PATH_MAX];
	va_list arguments;
	int length, fd;

	va_start(arguments, format);
	length = vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	if (finder->level == DEBUG_DWARF || (size_t)length >= sizeof(path))
		return;
	fd = open_regular_in_root(root, path);
	if (fd < 0)
		note_unopened(finder, root, path, fd);
	else if (elf_file_open(fd, &file, &error))
		error_format(finder->problem, error.code, "cannot use %s: %s", path, error.message);
	else
		consider(finder, file, root, path);
}

/* The id is hexadecimal, so these paths are safe in any root. */
static void try_id(struct debug_finder *finder, int root, const char *directory)
{
	if (strlen(finder->build_id) > 2)
		try_path(finder, root, "%s/.build-id/%.2s/%s.debug", directory, finder->build_id,
			 finder->build_id + 2);
}

static void try_our_ids(struct debug_finder *finder, const char *const *debug_dirs)
{
	int level = finder->level;

	for (; debug_dirs && *debug_dirs && finder->build_id[0]; debug_dirs++) {
		try_id(finder, -1, *debug_dirs);
		try_path(finder, -1, "%s/%s/debuginfo", *debug_dirs, finder->build_id);
	}
	/* What the user collected may have come from anywhere: its links mean nothing here. */
	if (finder->level > level)
		finder->found->path[0] = '\0';
	try_id(finder, -1, SYSTEM_DEBUG_DIR);
}

/* Tries a path that a file chose, in each of the user's directories as if it were the root. */
static void try_within(struct debug_finder *finder, const char *const *debug_dirs, const char *path,
		       const char *ending)
{
	for (; debug_dirs && *debug_dirs && finder->level < DEBUG_DWARF; debug_dirs++) {
		AUTO_CLOSE int directory = resolve_in_root(-1, *debug_dirs);
		struct bd_error *problem = TAKE(finder->problem);
		int level = finder->level;

		/* These are guesses: another build under the same name is no fault. */
		if (directory >= 0)
			try_path(finder, directory, "%s%s", path, ending);
		finder->problem = problem;
		if (finder->level > level)
			finder->found->path[0] = '\0';
	}
}

/* The contents of a section that starts with a path, for the caller to free. */
static void *load_link(struct elf_file *file, const char *name, struct cursor *in)
{
	struct elf_section section;
	void *contents = NULL;
	size_t size = 0;

	if (elf_file_section(file, name, &section))
		elf_file_load_section(file, &section, LINK_MAX_BYTES, &contents, &size);
	*in = cursor_over(contents, size);
	return contents;
}

static void try_debuglink(struct debug_finder *finder, struct elf_file *binary,
			  const struct symbol_search *search)
{
	struct cursor in;
	AUTO_FREE void *contents = load_link(binary, ".gnu_debuglink", &in);
	const char *name = cursor_string(&in), *path = search->path;
	int directory = (int)(path_base(path) - path);

	cursor_seek(&in, ALIGN_UP(in.at, 4));
	finder->checksum = cursor_u32(&in);
	if (in.failed || !name[0])
		return;
	if (strchr(name, '/')) {
		error_format(finder->problem, -EINVAL,
			     "its debug link, %s, is a path and not a name", name);
		return;
	}
	finder->has_checksum = true;
	if (!search->root_is_gone) {
		if (strcmp(name, path_base(path)) != 0)
			try_path(finder, search->root, "%.*s%s", directory, path, name);
		try_path(finder, search->root, "%.*s.debug/%s", directory, path, name);
		if (path[0] == '/')
			try_path(finder, search->root, SYSTEM_DEBUG_DIR "%.*s%s", directory, path,
				 name);
	}
	try_within(finder, search->debug_dirs, name, "");
}

/*
 * DWARF is read lazily, so the file stays open. This fingerprints it, and copies it to memory if it
 * would pin a mount.
 */
static void hold(struct elf_file *file, const struct symbol_search *search)
{
	if (!file || !search->copies || search->no_dwarf)
		return;
	file->fingerprint = elf_fingerprint(file);
	if (mounts_pinned_by(file->fd, -1))
		elf_copy_to_memory(file, search->copies);
}

void debug_file_find(struct elf_file *binary, const struct symbol_search *search,
		     struct debug_file *found, struct bd_error *problem)
{
	struct debug_finder finder = {.build_id = binary->build_id,
				      .level = debug_level(binary),
				      .is_copy = binary->copy,
				      .found = found,
				      .problem = problem};

	found->elf = NULL;
	try_our_ids(&finder, search->debug_dirs);
	if (search->root >= 0)
		try_id(&finder, search->root, SYSTEM_DEBUG_DIR);
	if (search->path) {
		try_debuglink(&finder, binary, search);
		try_within(&finder, search->debug_dirs, path_base(search->path), ".debug");
		try_within(&finder, search->debug_dirs, path_base(search->path), "");
		try_within(&finder, search->debug_dirs, search->path, ".debug");
	}
	if (finder.level == DEBUG_DWARF)
		hold(found->elf, search);
}

void debug_file_find_by_id(const char *build_id, const char *const *debug_dirs,
			   struct debug_file *found, struct bd_error *problem)
{
	struct debug_finder finder = {
		.build_id = build_id, .level = -1, .found = found, .problem = problem};

	found->elf = NULL;
	try_our_ids(&finder, debug_dirs);
}

/* A relative link counts from where its owner really is, and build id paths are often links. */
static void try_beside(struct debug_finder *finder, const struct debug_file *owner,
		       const char *link)
{
	AUTO_CLOSE int directory = -1;
	char parent[PATH_MAX], target[PATH_MAX] = "";
	const char *name = path_base(owner->path);

	snprintf(parent, sizeof(parent), "%.*s./", (int)(name - owner->path), owner->path);
	directory = resolve_in_root(owner->root, parent);
	if (directory >= 0 && readlinkat(directory, name, target, sizeof(target) - 1) > 0)
		target[path_base(target) - target] = '\0';
	try_path(finder, owner->root, "%s%s%s", target[0] == '/' ? "" : parent, target, link);
}

struct elf_file *debug_file_open_shared(const struct debug_file *owner,
					const struct symbol_search *search,
					struct bd_error *problem)
{
	struct cursor in;
	AUTO_FREE void *contents = load_link(owner->elf, ".gnu_debugaltlink", &in);
	const char *link = cursor_string(&in), *within = strstr(link, ".dwz/");
	char build_id[2 * BUILD_ID_MAX + 1];
	struct debug_file found = {0};
	struct debug_finder finder = {
		.build_id = build_id, .level = -1, .any_will_do = true, .found = &found};

	if (!cursor_left(&in) || cursor_left(&in) > BUILD_ID_MAX)
		return NULL;
	text_hex(build_id, in.data + in.at, cursor_left(&in));
	if (owner->path[0] && link[0] == '/')
		try_path(&finder, owner->root, "%s", link);
	else if (owner->path[0])
		try_beside(&finder, owner, link);
	try_our_ids(&finder, search->debug_dirs);
	if (search->root >= 0)
		try_id(&finder, search->root, SYSTEM_DEBUG_DIR);
	try_within(&finder, search->debug_dirs, within ? within : path_base(link), "");
	if (!found.elf && search->open_shared)
		found.elf = search->open_shared(search->context, build_id);
	if (!found.elf)
		error_format(problem, -ENOENT, "some inlined frames are missing, for want of %s",
			     link);
	hold(found.elf, search);
	return found.elf;
}
