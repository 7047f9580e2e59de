/* Reads the kernel's symbol listings, and the address ranges of its BPF programs. */
#pragma once

#include "base/vec.h"
#include "shared/events.h"

/* Each is NULL if it cannot be read. */
struct kernel_files {
	char *kallsyms, *modules, *notes;
	size_t notes_size;
};

/* Takes tens of milliseconds. */
void kernel_files_read(struct kernel_files *files);
void kernel_files_deinit(struct kernel_files *files);

/* A zeroed one is empty. */
struct program_extents {
	VEC(struct program_extent) functions;
};

/*
 * Where each loaded BPF function ends, which kallsyms does not say. Code with no symbol, such as
 * a seccomp filter, may follow it. `link` is to the iterator over programs. If it is -1 the
 * kernel is asked about each, which takes CAP_SYS_ADMIN.
 */
void program_extents_read(struct program_extents *extents, int link);
