/*
 * Finds and parses the records of .eh_frame or .debug_frame: the FDE that describes a function,
 * and the CIE that holds what many FDEs share. Only what is asked for is read.
 *
 * Calls return 0, -ENOENT if no record covers the address, -ENOEXEC for damage, or -ENOMEM.
 */
#pragma once

#include "base/cursor.h"
#include "binary/elf_file.h"
#include "unwind/rule.h"

struct cfi_index_entry {
	uint64_t start, offset;
};

struct cfi_section {
	struct elf_file *file;
	bool is_debug;	/* .debug_frame */
	bool opened;	/* on the first search */
	int open_error; /* of that attempt */
	uint64_t address, offset, size;
	uint8_t *inflated; /* the contents, if they are stored compressed */
	uint64_t budget;   /* the bytes of records that may still be loaded */

	/* Either the linker's sorted table, left in the file, or an index built here. */
	uint64_t table_offset, table_count;
	VEC(struct cfi_index_entry) index;
};

struct cie {
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	uint8_t pointer_encoding;
	bool has_augmentation_data;
	bool is_signal_frame;
	struct cursor program;
};

struct fde {
	struct cie cie;
	uint64_t start, size;
	uint64_t next; /* where the next FDE starts, or UINT64_MAX */
	struct cursor program;
	uint64_t program_address; /* of the byte that `program.data` points to */
	uint8_t *cie_bytes, *bytes;
};

void cfi_section_init(struct cfi_section *section, struct elf_file *file, bool is_debug);
void cfi_section_deinit(struct cfi_section *section);

/*
 * `fde` must be released, whatever the result. With -ENOENT, its `start`, `size` and `next` tell
 * of the FDEs on either side.
 */
int cfi_section_find(struct cfi_section *section, uint64_t address, struct fde *fde);
void fde_release(struct fde *fde);

/* Reads a DW_EH_PE pointer. `address` is that of the cursor's first byte. */
uint64_t cfi_read_pointer(struct cursor *in, uint8_t encoding, uint64_t address);

/* Runs the FDE's instructions up to `address`; false on damage. The row points into `fde`. */
bool cfi_program_row(const struct fde *fde, uint64_t address, struct unwind_row *row);
