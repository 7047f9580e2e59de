/*
 * An open ELF file that anyone may have crafted. It is read and never mapped, so a file that
 * shrinks gives an error and not SIGBUS. Calls may block; one thread uses it at a time.
 */
#pragma once

#include <gelf.h>

#include "backdraft.h"
#include "base/vec.h"
#include "binary/copy_budget.h"

#define BUILD_ID_MAX 64

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

struct elf_segment {
	uint64_t address, offset, size; /* `size` counts the bytes in the file */
	bool executable, writable;
};

struct elf_section {
	uint64_t address, offset, size; /* as stored: `size` may be that of compressed data */
	bool compressed;
};

struct elf_file {
	int fd;
	uint64_t base, size; /* where the ELF file lies within the file that `fd` reads */
	struct timespec modified, changed;
	uint64_t fingerprint;	  /* 0 if none was taken */
	struct copy_charge *copy; /* set if `fd` reads a copy in memory */
	GElf_Ehdr header;
	VEC(GElf_Shdr) sections;	     /* none if their headers are cut short */
	VEC(struct elf_segment) segments;    /* PT_LOAD */
	struct elf_segment eh_frame_header;  /* PT_GNU_EH_FRAME, or zeros */
	struct elf_segment dynamic;	     /* PT_DYNAMIC, or zeros */
	char build_id[2 * BUILD_ID_MAX + 1]; /* hex, or empty */
	struct elf_block *blocks;
	/* Small reads skip elf_file_changed(), since the owner calls it before it trusts them. */
	bool checked_by_owner;
};

/* Takes `fd` over, also on failure. -ENOEXEC if it is no usable little-endian ELF file. */
int elf_file_open(int fd, struct elf_file **file, struct bd_error *error);
/* The same for one that begins at `base`, within another file. */
int elf_file_open_at(int fd, uint64_t base, struct elf_file **file, struct bd_error *error);
/* The same for an image in memory, which is copied. */
int elf_file_open_memory(const void *image, size_t size, struct elf_file **file,
			 struct bd_error *error);
/* A second handle, for another thread. This never blocks. NULL without memory or descriptors. */
struct elf_file *elf_file_duplicate(const struct elf_file *file);
void elf_file_close(struct elf_file *file);

static inline size_t elf_file_word_size(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

/* Whether the section headers, which come last, lie beyond the end. */
bool elf_file_is_cut_short(const struct elf_file *file);
/* The size without holes, for limits that a sparse file must not be able to raise. */
uint64_t elf_file_stored_size(const struct elf_file *file);
/* The end of the last segment, section or header table, or of the file if that comes first. */
uint64_t elf_file_extent(const struct elf_file *file);
/* Whether it was written to since it was opened. If so, reads that miss the cache give -ESTALE. */
bool elf_file_changed(const struct elf_file *file);

/* Small reads go through a cache of fixed size. -ENODATA past the end. */
int elf_file_read(struct elf_file *file, uint64_t offset, void *bytes, size_t size);
/* The same, bypassing the cache. */
int elf_file_read_once(const struct elf_file *file, uint64_t offset, void *bytes, size_t size);
/* The same by link-time address, within one segment. */
int elf_file_read_address(struct elf_file *file, uint64_t address, void *bytes, size_t size);
/* The same for a 32-bit word. Returns `otherwise` if it cannot be read. */
uint32_t elf_file_u32_at(struct elf_file *file, uint64_t address, uint32_t otherwise);

/* The segment that holds a link-time address, or NULL. */
const struct elf_segment *elf_file_segment_at(const struct elf_file *file, uint64_t address);
/* The link-time address of the code at a file offset. */
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);

/* The value of an entry of the dynamic segment, or 0. */
uint64_t elf_file_dynamic(struct elf_file *file, uint64_t tag);
/* The `size` bytes that such an entry points to, as if they were a section. */
bool elf_file_dynamic_table(struct elf_file *file, uint64_t tag, uint64_t size,
			    struct elf_section *section);

static inline bool elf_file_has_sections(const struct elf_file *file)
{
	return file->sections.count > 1;
}

/* NULL if there is none of this index. */
static inline const GElf_Shdr *elf_file_section_header(const struct elf_file *file, size_t index)
{
	return index < file->sections.count ? &file->sections.items[index] : NULL;
}

/* Finds a section that has contents, all of them within the file. */
bool elf_file_section(const struct elf_file *file, const char *name, struct elf_section *section);
/* The same by its header, which may be NULL. */
bool elf_file_section_of(const struct elf_file *file, const GElf_Shdr *header,
			 struct elf_section *section);
/* A section's contents, decompressed, for the caller to free. -EFBIG past `limit` bytes. */
int elf_file_load_section(struct elf_file *file, const struct elf_section *section, size_t limit,
			  void **contents, size_t *size);

/* Finds the build id in a run of ELF notes. `build_id` holds 2 * BUILD_ID_MAX + 1 bytes. */
bool elf_notes_build_id(const void *notes, size_t size, char *build_id);
