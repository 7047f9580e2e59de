/*
 * Opens one binary and looks up its unwind rules, on a thread of a pool. Calls may block. A reader
 * belongs to one job at a time.
 */
#pragma once

#include "binary/directory.h"
#include "binary/locate.h"
#include "symbol/symbolizer.h"
#include "unwind/table.h"

struct site_lookup {
	uint64_t offset; /* in the file */
	enum pc_kind kind;
	struct unwind_site found;
};

struct module_reader {
	uint64_t base;		    /* where the ELF file begins in the file that is mapped */
	struct kept_directory root; /* the process's, unless it is ours */
	uint32_t root_pid;
	bool pins_mount;       /* the file blocks `umount`, so it must be closed soon */
	struct elf_file *file; /* NULL while the reader is closed */
	struct unwind_table *table;
};

#define MODULE_READER_CLOSED ((struct module_reader){.root = KEPT_DIRECTORY_NONE})

/* What a job needs to find and open a binary. The job owns all of it. */
struct module_source {
	struct file_locator locator;
	struct copy_budget *copies;
};

void module_source_deinit(struct module_source *source);

/*
 * Finds the file, reads its headers, and completes the locator's identity and fingerprint. Returns
 * -ENOEXEC if it is no usable ELF file, and -ESTALE if it has been rewritten. A file that only its
 * user may read is copied, and gives -EFBIG if it is larger than `copy_max`.
 */
int module_reader_open(struct module_reader *reader, struct module_source *source, size_t copy_max,
		       struct bd_error *error);
/* Opens the collector's own vDSO, which is the same as that of every 64-bit process. */
int module_reader_open_vdso(struct module_reader *reader, struct bd_error *error);
/* Replaces a file that would make `umount` fail by a copy, if that is no larger than `copy_max`. */
void module_reader_leave_mount(struct module_reader *reader, const struct module_source *source,
			       size_t copy_max);
/*
 * Sorts the lookups and fills them in. Returns -ESTALE if the file changed meanwhile. The caller
 * frees the rules in any case.
 */
int module_reader_find(struct module_reader *reader, struct site_lookup *lookups, size_t count);
void module_reader_close(struct module_reader *reader);
