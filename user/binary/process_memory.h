/*
 * Compares a process's memory with a file, where nothing else proves which contents it runs. Only
 * code and ELF headers are read, and nothing that is read is kept. Calls may block.
 */
#pragma once

#include "binary/elf_file.h"
#include "binary/locate.h"

/* These return 0 for equal bytes, -ESTALE for others, and -ESRCH for unreadable memory. */

/* Compares the start of the mapping, and the page with the ELF header and the build id. */
int process_maps_contents(const struct file_locator *locator, int fd);
/* Compares all of the range in `locator` with the file from `offset` on. */
int process_holds_text(const struct file_locator *locator, const struct elf_file *file,
		       uint64_t offset);

/* The start time in nanoseconds since 1970, erring on the early side. 0 if the process is gone. */
uint64_t process_start_time(uint32_t pid);
