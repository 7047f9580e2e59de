/* What the kernel tells of its own code. */
#pragma once

#include "event/record.h"

/* Each is NULL if it cannot be read. */
struct kernel_files {
	char *kallsyms, *modules, *notes;
	size_t notes_size;
};

/* Takes tens of milliseconds. */
void kernel_files_read(struct kernel_files *files);
void kernel_files_deinit(struct kernel_files *files);
