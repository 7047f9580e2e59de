#include "symbol/build_id_index.h"

#include <fts.h>

#include "base/file.h"
#include "symbol/debug_file.h"

struct indexed_file {
	enum debug_level level;
	char path[];
};

static uint64_t key_of(const char *build_id)
{
	return hash_bytes(build_id, strlen(build_id));
}

static int add_file(struct build_id_index *files, const char *path, const struct elf_file *elf)
{
	struct indexed_file *known = map_get(&files->by_id, key_of(elf->build_id)), *file;
	enum debug_level level = debug_level(elf);
	size_t size = strlen(path) + 1;

	if (!elf->build_id[0] || elf_file_is_cut_short(elf) || (known && known->level >= level))
		return 0;
	file = malloc(sizeof(*file) + size);
	if (!file || map_put(&files->by_id, key_of(elf->build_id), file)) {
		free(file);
		return -ENOMEM;
	}
	file->level = level;
	memcpy(file->path, path, size);
	free(known);
	return 0;
}

static int visit(struct build_id_index *files, const FTSENT *entry, const struct logger *log)
{
	struct elf_file *elf;
	int fd, err;

	if (entry->fts_level == 0 && entry->fts_errno)
		log_warning(log, "cannot look for debug files in %s: %s", entry->fts_path,
			    errno_text(-entry->fts_errno));
	if (entry->fts_info != FTS_F && entry->fts_info != FTS_SL)
		return 0;
	fd = open_regular_in_root(-1, entry->fts_path);
	if (fd < 0 || elf_file_open(fd, &elf, NULL))
		return 0;
	err = add_file(files, entry->fts_path, elf);
	elf_file_close(elf);
	return err;
}

int build_id_index_scan(struct build_id_index *files, const char *const *paths,
			const struct logger *log)
{
	int err = 0;

	for (; paths && *paths && !err; paths++) {
		char *const top[] = {(char *)*paths, NULL};
		/* Links to files count. Links to directories could lead anywhere, or in circles. */
		FTS *walk = fts_open(top, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
		const FTSENT *entry;

		if (!walk)
			continue;
		while (!err && (entry = fts_read(walk)))
			err = visit(files, entry, log);
		fts_close(walk);
	}
	return err;
}

void build_id_index_deinit(struct build_id_index *files)
{
	map_for_each(entry, &files->by_id)
		free(entry->value);
	map_deinit(&files->by_id);
}

struct elf_file *open_with_build_id(int fd, const char *build_id)
{
	struct elf_file *elf = NULL;

	if (fd >= 0 && !elf_file_open(fd, &elf, NULL) &&
	    (strcmp(elf->build_id, build_id) != 0 || elf_file_is_cut_short(elf)))
		elf_file_close(TAKE(elf));
	return elf;
}

struct elf_file *build_id_index_open(const struct build_id_index *files, const char *build_id)
{
	const struct indexed_file *file = map_get(&files->by_id, key_of(build_id));

	return file ? open_with_build_id(open_regular_in_root(-1, file->path), build_id) : NULL;
}

bool is_build_id(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return !text[length] && length > 2 && length <= 2 * BUILD_ID_MAX && length % 2 == 0;
}
