/*
 * Fingerprints an ELF file, copies it to memory so that it outlasts the file or its mount, and
 * finds ELF files inside other files. Calls may block.
 */
#pragma once

#include "binary/elf_file.h"

/* A hash that tells one build from another. 0 if the file cannot be read. */
uint64_t elf_fingerprint(const struct elf_file *file);

/*
 * Copies the file to memory, reads from the copy from now on, and closes the original. Returns
 * -EFBIG if the budget has no room. A failure leaves the file as it was.
 */
int elf_copy_to_memory(struct elf_file *file, struct copy_budget *budget);

/* An ELF file within another file, as in an APK. All three are offsets in the outer one. */
struct embedded_elf {
	uint64_t base;
	uint64_t text_start, text_end; /* of one executable segment, in whole pages */
};

/* Finds the embedded file with code at `offset`. To be mapped, it must start at a page. */
bool elf_find_embedded(int fd, uint64_t offset, struct embedded_elf *found);
