/*
 * Names for the addresses of one file, from the best source that it or its debug file offers.
 * Calls may block on files; one thread uses a symbolizer at a time.
 */
#pragma once

#include "base/error.h"
#include "binary/elf_file.h"
#include "profile/profile.h"

struct debug_file;
struct symbolizer;

/* Where to look for a debug file. Used only while the symbolizer is created. */
struct symbol_search {
	const char *path;  /* of the binary, under `root` */
	int root;	   /* the process's root directory; -1 for our own */
	bool root_is_gone; /* `path` is under some other root, and must not be looked up in ours */
	const char *const *debug_dirs; /* ours; ends with NULL; may be NULL */
	bool no_dwarf;
	/* If set, debug files that would pin a mount are copied to memory. */
	struct copy_budget *copies;
	const struct logger *log; /* gets at most one warning for each binary */
	const char *display_name; /* what warnings call the binary, if not `path` */
	/* If set, the last place to ask for the file that dwz made. */
	struct elf_file *(*open_shared)(void *context, const char *build_id);
	void *context;
	/* If set, there is no search: the symbolizer takes its file, if it has one. */
	struct debug_file *found;
};

/* Takes `file` over, also on failure. A file without names is no error. */
int symbolizer_create(struct elf_file *file, const struct symbol_search *search,
		      struct symbolizer **symbolizer);
void symbolizer_destroy(struct symbolizer *symbolizer);

/*
 * The functions at a link-time address: the innermost inlined one first, the real one last.
 * Returns their count, 0 if no name is certain, or -ENOMEM. Valid until the next call.
 */
int symbolizer_find(struct symbolizer *symbolizer, uint64_t address,
		    const struct source_line **lines);

/* The addresses of the real function around `address`. False if no symbol covers it. */
bool symbolizer_bounds(struct symbolizer *symbolizer, uint64_t address, uint64_t *start,
		       uint64_t *end);

#define MD5_BYTES 16

/* The checksum that DWARF has for the source file `path`, in the unit of `address`; or NULL. */
const uint8_t *symbolizer_source_md5(struct symbolizer *symbolizer, uint64_t address,
				     const char *path);

/*
 * DWARF is read as it is needed, so damage may show only in a find. This logs it, unless the binary
 * has had its one warning.
 */
void symbolizer_warn(struct symbolizer *symbolizer, const struct logger *log);

/* Whether it has read all its names already, so that its file may change without harm. */
bool symbolizer_is_loaded(const struct symbolizer *symbolizer);
/* Roughly the bytes that destroying it would free. */
size_t symbolizer_memory(const struct symbolizer *symbolizer);
