/*
 * One open binary, for the threads of a pool: finding it, and looking up its unwind rules and its
 * names. Calls may block. A reader belongs to one job at a time.
 */
#pragma once

#include "binary/locate.h"
#include "symbol/symbolizer.h"
#include "unwind/table.h"

/* An address at which a stack was seen. */
struct site {
	uint64_t offset; /* in the file */
	enum pc_kind kind;
	struct unwind_site found; /* its rule is NULL until it has been looked up */
	uint32_t frame;		  /* in the profile; 0 until it is needed */
	bool queued;
	bool outside; /* it lies in no segment of the file */
};

struct site_lookup {
	struct site *site; /* not to be touched by the job */
	uint64_t offset;
	enum pc_kind kind;
	struct unwind_site found;
};

struct code_reader {
	struct file_identity identity; /* whole, once it is open */
	int fd;			       /* until `file` takes it over */
	int root;		       /* the process's, unless it is ours */
	struct elf_file *file;
	struct unwind_table *table;
};

#define CODE_READER_CLOSED ((struct code_reader){.fd = -1, .root = -1})

static inline bool code_reader_is_open(const struct code_reader *reader)
{
	return reader->fd >= 0 || reader->file;
}

int code_reader_open(struct code_reader *reader, const struct file_clues *clues);
/* Reads the headers. -ENOEXEC if it is no ELF file, -ESTALE if it has been rewritten. */
int code_reader_parse(struct code_reader *reader, bool is_vdso, struct bd_error *error);
/* Sorts them. -ESTALE if the file changed meanwhile; the caller frees the rules in any case. */
int code_reader_find(struct code_reader *reader, struct site_lookup *lookups, size_t count);
void code_reader_close(struct code_reader *reader);

/* Takes `fd` over; without one, it opens our own vDSO, which is every 64-bit process's. */
int open_elf(int fd, const struct file_identity *identity, struct elf_file **file,
	     struct bd_error *error);
