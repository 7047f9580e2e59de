/*
 * The headers of an ELF file of either class, in their 64-bit form. libelf would read the counts
 * anew after they were checked, and a file that changed between could claim any amount of memory.
 */
#pragma once

#include "binary/elf_file.h"

/* Sets `file->header`. Returns what is wrong with it, or NULL. */
const char *elf_read_header(struct elf_file *file);
/* Sets `file->sections`, and fails only with -ENOMEM. */
int elf_read_section_headers(struct elf_file *file);
/* False past the last one. */
bool elf_read_segment_header(struct elf_file *file, size_t index, GElf_Phdr *header);
