/* Indexes the ELF files under some directories by build id, whatever their names are. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "binary/elf_file.h"

/* A zeroed one is empty. */
struct build_id_index {
	struct map by_id; /* from the hash of a build id to its file with the most debug data */
};

/* `paths` end with NULL, and may be files too. Returns 0 or -ENOMEM. */
int build_id_index_scan(struct build_id_index *files, const char *const *paths,
			const struct logger *log);
void build_id_index_deinit(struct build_id_index *files);

/* NULL if there is none. */
struct elf_file *build_id_index_open(const struct build_id_index *files, const char *build_id);

/* Takes `fd` over; it may be negative. NULL unless it is a whole ELF file with this build id. */
struct elf_file *open_with_build_id(int fd, const char *build_id);

/* A recording may be crafted, and a build id becomes part of paths and URLs. */
bool is_build_id(const char *text);
