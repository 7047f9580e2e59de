#include "symbol/elf_symbols.h"

#include "base/util.h"

/* The tables of an unstripped browser come to about half of this. */
#define TABLE_MAX (512 * MIB)

static size_t entry_size(const struct elf_symbols *symbols)
{
	return symbols->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static int load(struct elf_file *file, Elf_Scn *handle, uint32_t type, void **contents,
		size_t *size)
{
	struct elf_section section;
	GElf_Shdr header;

	if (!gelf_getshdr(handle, &header) || header.sh_type != type ||
	    !elf_file_section_of(file, handle, &section))
		return -ENOEXEC;
	return elf_file_load_section(file, &section, TABLE_MAX, contents, size);
}

static Elf_Scn *find_section(struct elf_file *file, uint32_t type, GElf_Shdr *header)
{
	Elf_Scn *at = NULL;

	while ((at = elf_nextscn(file->elf, at))) {
		if (gelf_getshdr(at, header) && header->sh_type == type && header->sh_size)
			break;
	}
	return at;
}

static void load_versions(struct elf_symbols *symbols, struct elf_file *file)
{
	AUTO_FREE void *versions = NULL;
	GElf_Shdr header;
	size_t size;

	if (!load(file, find_section(file, SHT_GNU_versym, &header), SHT_GNU_versym, &versions,
		  &size) &&
	    size == symbols->count * sizeof(*symbols->versions))
		symbols->versions = TAKE(versions);
}

int elf_symbols_init(struct elf_symbols *symbols, struct elf_file *file, uint32_t type)
{
	GElf_Shdr header;
	Elf_Scn *table = find_section(file, type, &header);
	size_t size;
	int err;

	*symbols = (struct elf_symbols){.wide = file->header.e_ident[EI_CLASS] == ELFCLASS64};
	if (!table)
		return -ENOENT;
	err = load(file, table, type, &symbols->entries, &size);
	if (!err)
		err = load(file, elf_getscn(file->elf, header.sh_link), SHT_STRTAB,
			   (void **)&symbols->names, &symbols->names_size);
	if (!err && (symbols->names[symbols->names_size - 1] || size % entry_size(symbols)))
		err = -ENOEXEC;
	if (err) {
		elf_symbols_deinit(symbols);
		return err;
	}
	symbols->count = size / entry_size(symbols);
	if (type == SHT_DYNSYM)
		load_versions(symbols, file);
	return 0;
}

void elf_symbols_deinit(struct elf_symbols *symbols)
{
	free(symbols->entries);
	free(symbols->names);
	free(symbols->versions);
	*symbols = (struct elf_symbols){0};
}

Elf64_Sym elf_symbols_get(const struct elf_symbols *symbols, size_t index)
{
	const Elf32_Sym *narrow = (const Elf32_Sym *)symbols->entries + index;

	if (symbols->wide)
		return ((const Elf64_Sym *)symbols->entries)[index];
	return (Elf64_Sym){narrow->st_name,  narrow->st_info,  narrow->st_other,
			   narrow->st_shndx, narrow->st_value, narrow->st_size};
}
