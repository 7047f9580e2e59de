/*
 * Finds the files that hold what was stripped from a binary. A name that comes from a binary is
 * looked up only in that binary's own root, or within a directory that the user gave; and a file is
 * used only if its build id, or else its checksum, is the one asked for.
 */
#pragma once

#include <limits.h>

#include "symbol/symbolizer.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct debug_file {
	struct elf_file *elf; /* NULL if none was found */
	/* Where it was found. Its links are followed from there, unless the path is empty. */
	int root;
	char path[PATH_MAX];
};

/* How much debug information a file has, from least to most. */
enum debug_level {
	DEBUG_EXPORTS,
	DEBUG_SYMBOLS,
	DEBUG_DWARF,
};

enum debug_level debug_level(const struct elf_file *file);

/* In each of these, `problem` is set if a file is there but cannot be used. */

/* Finds a file with more debug information than `binary` has. */
void debug_file_find(struct elf_file *binary, const struct symbol_search *search,
		     struct debug_file *found, struct bd_error *problem);
/* The best file that is filed under a build id in `debug_dirs`, or in our own system's. */
void debug_file_find_by_id(const char *build_id, const char *const *debug_dirs,
			   struct debug_file *found, struct bd_error *problem);
/* The file that dwz moved part of `owner`'s DWARF to, or NULL. */
struct elf_file *debug_file_open_shared(const struct debug_file *owner,
					const struct symbol_search *search,
					struct bd_error *problem);

/* The MiniDebugInfo in .gnu_debugdata. -ENOENT if there is none. */
int mini_debug_open(struct elf_file *binary, struct elf_file **embedded);
