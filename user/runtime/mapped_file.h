/*
 * Opens the program or library that holds a runtime, and finds its exported symbols. Those tell the
 * runtime's version, and where its data lies in a process. Calls may block.
 */
#pragma once

#include "binary/elf_file.h"
#include "binary/locate.h"

/*
 * Returns a descriptor for elf_file_open(), or a negative errno. A file that only its user may read
 * is copied, or gives -EFBIG if it is too large for that.
 */
int mapped_file_open(const struct file_locator *locator);
/*
 * Finds the link-time address of the start of a mapping, which has `size` bytes from `offset` on. A
 * symbol lies as far from the mapping's start as its value is from `origin`. Returns false if the
 * mapping holds no code for this machine.
 */
bool mapped_file_origin(const struct elf_file *file, uint64_t offset, uint64_t size,
			uint64_t *origin);

/* Finds a symbol that the file defines and exports, by the dynamic loader's own hash table. */
bool runtime_symbol(struct elf_file *file, const char *name, Elf64_Sym *symbol);
