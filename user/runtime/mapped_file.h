/*
 * Opens the program or library that holds a runtime, and finds its exported symbols. Those tell the
 * runtime's version, and where its data lies in a process. All calls but the first two may block.
 */
#pragma once

#include "binary/elf_file.h"
#include "binary/locate.h"

/* One executable mapping of a file. It owns the paths in `clues`, so a job can keep it. */
struct mapped_file {
	struct file_clues clues;
	char *path, *fs_path;
};

/* Returns false without memory. mapped_file_deinit() must follow either way. */
bool mapped_file_init(struct mapped_file *mapped, struct file_clues clues);
void mapped_file_deinit(struct mapped_file *mapped);

/*
 * Returns a descriptor for elf_file_open(), or a negative errno. A file that only its user may read
 * is copied, or gives -EFBIG if it is too large for that.
 */
int mapped_file_open(const struct mapped_file *mapped);
/*
 * Finds the link-time address of the start of a mapping, which has `size` bytes from `offset` on. A
 * symbol lies as far from the mapping's start as its value is from `origin`. Returns false if the
 * mapping holds no code for this machine.
 */
bool mapped_file_origin(const struct elf_file *file, uint64_t offset, uint64_t size,
			uint64_t *origin);

/* Finds a symbol that the file defines and exports, by the dynamic loader's own hash table. */
bool runtime_symbol(struct elf_file *file, const char *name, Elf64_Sym *symbol);
