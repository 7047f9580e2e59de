/* Indexes the ELF files under some directories by build id, whatever their names are. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "binary/elf_file.h"

/* A zeroed one is empty. */
struct loose_files {
	struct map by_id; /* from the hash of a build id to the file that tells the most */
};

/* `paths` end with NULL, and may be files too. Returns 0 or -ENOMEM. */
int loose_files_scan(struct loose_files *files, const char *const *paths, const struct logger *log);
void loose_files_deinit(struct loose_files *files);

/* NULL if there is none. */
struct elf_file *loose_files_open(const struct loose_files *files, const char *build_id);

/* Takes `fd` over; it may be negative. NULL unless it is a whole ELF file with this build id. */
struct elf_file *open_with_build_id(int fd, const char *build_id);
