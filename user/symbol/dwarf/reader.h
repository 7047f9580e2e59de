/*
 * Reads files, lines and inlined calls from DWARF 2 to 5. It parses only the units that addresses
 * fall in, within a budget of time and memory, and never opens a path. docs/stacks.md says
 * why backdraft has a reader of its own.
 */
#pragma once

#include "binary/elf_file.h"
#include "symbol/tables/function_table.h"
#include "symbol/tables/inline_chain.h"

struct dwarf_reader;

bool has_dwarf(const struct elf_file *file);

/*
 * `shared` is the file that dwz made, or NULL. Both files must outlive the reader. Returns NULL
 * without memory.
 */
struct dwarf_reader *dwarf_reader_create(struct elf_file *file, struct elf_file *shared);
void dwarf_reader_destroy(struct dwarf_reader *reader);

/*
 * Adds the functions at `address` to `result`, or adds none and returns false. The outermost, which
 * is not inlined, gets one of `names` if one fits it.
 */
bool dwarf_reader_find(struct dwarf_reader *reader, uint64_t address,
		       const struct linker_names *names, struct inline_chain *result);

/* The 16 bytes of the MD5 that the unit of `address` gives for a source file, or NULL. */
const uint8_t *dwarf_reader_source_md5(struct dwarf_reader *reader, uint64_t address,
				       const char *path);

/* Whether anything read so far was damaged, or beyond the budget. */
bool dwarf_reader_is_damaged(const struct dwarf_reader *reader);
size_t dwarf_reader_memory(const struct dwarf_reader *reader);
