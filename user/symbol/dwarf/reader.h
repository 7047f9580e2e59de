/*
 * Files, lines and inlined calls from DWARF 2 to 5. Only the units that addresses fall in are read,
 * within a budget of time and memory, and no path is ever opened. docs/stacks.md says why this is
 * not libdw.
 */
#pragma once

#include "binary/elf_file.h"
#include "symbol/tables/aliases.h"
#include "symbol/tables/answer.h"

struct dwarf_reader;

bool has_dwarf(const struct elf_file *file);

/* `shared` is the file that dwz made, or NULL. Both must outlive the reader. NULL without memory.
 */
struct dwarf_reader *dwarf_reader_create(struct elf_file *file, struct elf_file *shared);
void dwarf_reader_destroy(struct dwarf_reader *reader);

/*
 * Adds the functions at `address` to `answer`, or returns false having added none. The real one
 * gets one of `names`, where there is one that fits.
 */
bool dwarf_reader_find(struct dwarf_reader *reader, uint64_t address,
		       const struct linker_names *names, struct answer *answer);

/* Whether anything read so far was damaged, or beyond the budget. */
bool dwarf_reader_met_damage(const struct dwarf_reader *reader);
size_t dwarf_reader_memory(const struct dwarf_reader *reader);
