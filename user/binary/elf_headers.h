/*
 * Parses the headers of a 32-bit or 64-bit ELF file into their 64-bit form. libelf is not used for
 * this: it would read the counts again after we had checked them, and a file that changed in
 * between could make it allocate any amount of memory.
 */
#pragma once

#include "binary/elf_file.h"

/* Sets `file->header`. Returns what is wrong with it, or NULL. */
const char *elf_read_header(struct elf_file *file);
/* Sets `file->sections`, and fails only with -ENOMEM. */
int elf_read_section_headers(struct elf_file *file);
/* False past the last one. */
bool elf_read_segment_header(struct elf_file *file, size_t index, GElf_Phdr *header);
