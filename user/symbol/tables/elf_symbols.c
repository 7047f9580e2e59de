#include "symbol/tables/elf_symbols.h"

/* The tables of an unstripped browser come to about half of this. */
#define TABLE_MAX (512 * MIB)
#define EXPORTS_MAX (1U << 20)

static size_t entry_size(const struct elf_symbols *symbols)
{
	return symbols->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

/* Where the parts of a table are. `versions` may be empty. */
struct places {
	struct elf_section entries, names, versions;
};

static const GElf_Shdr *find_section(struct elf_file *file, uint32_t type)
{
	vec_for_each(header, &file->sections) {
		if (header->sh_type == type && header->sh_size)
			return header;
	}
	return NULL;
}

static int find_by_sections(struct elf_file *file, uint32_t type, struct places *places)
{
	const GElf_Shdr *table = find_section(file, type), *names;

	if (!table)
		return -ENOENT;
	names = elf_file_section_header(file, table->sh_link);
	if (!names || names->sh_type != SHT_STRTAB ||
	    !elf_file_section_of(file, table, &places->entries) ||
	    !elf_file_section_of(file, names, &places->names))
		return -ENOEXEC;
	if (type == SHT_DYNSYM)
		elf_file_section_of(file, find_section(file, SHT_GNU_versym), &places->versions);
	return 0;
}

/* 1, which ends a hash chain, if it cannot be read. */
static uint32_t word_at(struct elf_file *file, uint64_t address)
{
	return elf_file_u32_at(file, address, 1);
}

/* The dynamic segment does not give the count of symbols, but either hash table implies it. */
static uint64_t count_by_hash(struct elf_file *file)
{
	uint64_t old = elf_file_dynamic(file, DT_HASH), gnu = elf_file_dynamic(file, DT_GNU_HASH);
	uint64_t bucket_count, first, buckets, last = 0;

	if (!gnu)
		return old ? word_at(file, old + 4) : 0;
	bucket_count = MIN(word_at(file, gnu), EXPORTS_MAX);
	first = word_at(file, gnu + 4);
	buckets = gnu + 16 + word_at(file, gnu + 8) * elf_file_word_size(file);
	for (uint64_t i = 0; i < bucket_count; i++) {
		uint32_t start = word_at(file, buckets + 4 * i);

		last = MAX(last, start);
	}
	if (last < first)
		return first;
	while (last < EXPORTS_MAX &&
	       !(word_at(file, buckets + 4 * (bucket_count + last - first)) & 1))
		last++;
	return last + 1;
}

/* For files whose section headers were removed, or cut off. */
static int find_by_segments(struct elf_file *file, size_t size, struct places *places)
{
	uint64_t count = count_by_hash(file);

	if (!elf_file_dynamic_table(file, DT_SYMTAB, count * size, &places->entries) ||
	    !elf_file_dynamic_table(file, DT_STRTAB, elf_file_dynamic(file, DT_STRSZ),
				    &places->names))
		return -ENOENT;
	elf_file_dynamic_table(file, DT_VERSYM, count * sizeof(uint16_t), &places->versions);
	return 0;
}

static int load(struct elf_symbols *symbols, struct elf_file *file, const struct places *places)
{
	size_t size;
	int err =
		elf_file_load_section(file, &places->entries, TABLE_MAX, &symbols->entries, &size);

	if (err)
		return err;
	if (size % entry_size(symbols))
		return -ENOEXEC;
	symbols->names_place = places->names;
	symbols->count = size / entry_size(symbols);
	if (places->versions.size != symbols->count * sizeof(*symbols->versions) ||
	    places->versions.compressed)
		return 0;
	return elf_file_load_section(file, &places->versions, TABLE_MAX,
				     (void **)&symbols->versions, &size);
}

int elf_symbols_init_entries(struct elf_symbols *symbols, struct elf_file *file, uint32_t type)
{
	struct places places = {0};
	int err;

	*symbols = (struct elf_symbols){.wide = file->header.e_ident[EI_CLASS] == ELFCLASS64};
	if (type == SHT_DYNSYM && !elf_file_has_sections(file))
		err = find_by_segments(file, entry_size(symbols), &places);
	else
		err = find_by_sections(file, type, &places);
	err = err ?: load(symbols, file, &places);
	if (err)
		elf_symbols_deinit(symbols);
	return err;
}

int elf_symbols_load_names(struct elf_symbols *symbols, struct elf_file *file)
{
	int err = elf_file_load_section(file, &symbols->names_place, TABLE_MAX,
					(void **)&symbols->names, &symbols->names_size);

	if (!err && symbols->names[symbols->names_size - 1])
		err = -ENOEXEC;
	if (err)
		elf_symbols_deinit(symbols);
	return err;
}

int elf_symbols_init(struct elf_symbols *symbols, struct elf_file *file, uint32_t type)
{
	return elf_symbols_init_entries(symbols, file, type)
		       ?: elf_symbols_load_names(symbols, file);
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
