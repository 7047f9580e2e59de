/*
 * A debug section that is read, or inflated, only as far as it is looked at. Bytes never move once
 * they are in, so cursors and strings stay valid for as long as the section.
 */
#pragma once

#include "base/cursor.h"
#include "binary/elf_file.h"

/* What one file's DWARF may cost. Once either is spent, the file gives no more lines. */
struct budget {
	int64_t steps, bytes;
};

static inline bool budget_step(struct budget *budget)
{
	return --budget->steps >= 0;
}

static inline bool budget_take(struct budget *budget, uint64_t bytes)
{
	if ((uint64_t)budget->bytes < bytes)
		return false;
	budget->bytes -= (int64_t)bytes;
	return true;
}

/* vec_push() within a budget; true on success. */
#define budget_push(budget, vec, ...)                                                              \
	(budget_take(budget, sizeof(*(vec)->items)) && !vec_push(vec, __VA_ARGS__))

/* A zeroed section is empty. */
struct debug_section {
	struct elf_file *file;
	struct budget *budget;
	uint64_t size;	      /* inflated */
	uint64_t offset, end; /* of what is left to inflate in the file; or of all of it */
	uint32_t compression; /* ELFCOMPRESS_*, or 0 */
	uint8_t *bytes;	      /* reserved for the whole section; only loaded pages take memory */
	uint8_t *page_is_in;  /* if not compressed */
	uint64_t inflated;    /* if compressed: the bytes that have been inflated so far */
	struct inflater *inflater;
	bool broken;
};

/* Finds ".debug_" or ".zdebug_" followed by `name`. Without either, the section is empty. */
void debug_section_init(struct debug_section *section, struct elf_file *file, const char *name,
			struct budget *budget);
void debug_section_deinit(struct debug_section *section);

/* A cursor over `size` bytes from `offset`, or as many as there are. It has failed if none. */
struct cursor debug_section_view(struct debug_section *section, uint64_t offset, uint64_t size);
/* NULL unless a string of a sane length is there. */
const char *debug_section_string(struct debug_section *section, uint64_t offset);
