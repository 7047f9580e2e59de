/* One ELF symbol table, held in memory just as the file has it. */
#pragma once

#include "binary/elf_file.h"

struct elf_symbols {
	void *entries;
	char *names;
	uint16_t *versions; /* one for each entry, or NULL */
	size_t count, names_size;
	struct elf_section names_place;
	bool wide;
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. -ENOENT if the file has no such table. */
int elf_symbols_init(struct elf_symbols *symbols, struct elf_file *file, uint32_t type);
/* The same in two steps, since the names take most of the room. */
int elf_symbols_init_entries(struct elf_symbols *symbols, struct elf_file *file, uint32_t type);
int elf_symbols_load_names(struct elf_symbols *symbols, struct elf_file *file);
void elf_symbols_deinit(struct elf_symbols *symbols);

/* `index` is below `count`. */
Elf64_Sym elf_symbols_get(const struct elf_symbols *symbols, size_t index);

static inline const char *elf_symbols_name(const struct elf_symbols *symbols, uint32_t offset)
{
	return offset < symbols->names_size ? symbols->names + offset : "";
}
