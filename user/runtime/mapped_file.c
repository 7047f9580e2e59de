#include "runtime/mapped_file.h"

#include "container/memory_limit.h"

#define COPY_BYTES_MAX (128 * MIB)
#define CHAIN_MAX 256
#define SYMBOL_NAME_MAX 64

int mapped_file_open(const struct file_locator *locator)
{
	int fd = locate_file(locator);

	if (fd != -EACCES)
		return fd;
	return copy_as_owner(locator, MIN(COPY_BYTES_MAX, own_memory_allowance().share));
}

bool mapped_file_origin(const struct elf_file *file, uint64_t offset, uint64_t size,
			uint64_t *origin)
{
	if (file->header.e_machine != MACHINE_ELF || elf_file_word_size(file) != 8)
		return false;
	/* A mapping's first and last pages may hold parts of other segments, so use its middle. */
	if (elf_file_address_of(file, offset + size / 2, origin)) {
		*origin -= size / 2;
		return true;
	}
	/* A small library's code may fill less than half of its page. */
	vec_for_each(segment, &file->segments) {
		if (segment->executable && segment->offset - offset < size) {
			*origin = segment->address - (segment->offset - offset);
			return true;
		}
	}
	return false;
}

/* Returns 0 if the entry cannot be read. That ends a chain in both kinds of hash table. */
static uint32_t table_entry(struct elf_file *file, uint64_t table, uint64_t index)
{
	return elf_file_u32_at(file, table + index * sizeof(uint32_t), 0);
}

static bool symbol_is(struct elf_file *file, uint64_t index, const char *name, Elf64_Sym *symbol)
{
	char found[SYMBOL_NAME_MAX];
	size_t size = strlen(name) + 1;

	return size <= sizeof(found) &&
	       !elf_file_read_address(file,
				      elf_file_dynamic(file, DT_SYMTAB) + index * sizeof(*symbol),
				      symbol, sizeof(*symbol)) &&
	       symbol->st_shndx != SHN_UNDEF &&
	       !elf_file_read_address(file, elf_file_dynamic(file, DT_STRTAB) + symbol->st_name,
				      found, size) &&
	       memcmp(found, name, size) == 0;
}

static bool find_by_gnu_hash(struct elf_file *file, uint64_t table, const char *name,
			     Elf64_Sym *symbol)
{
	uint32_t hash = elf_gnu_hash(name), buckets = table_entry(file, table, 0);
	uint64_t first_bucket = 4 + 2ULL * table_entry(file, table, 2);
	uint64_t chains = first_bucket + buckets - table_entry(file, table, 1);
	uint64_t index = buckets ? table_entry(file, table, first_bucket + hash % buckets) : 0;

	for (int step = 0; index && step < CHAIN_MAX; step++, index++) {
		uint32_t entry = table_entry(file, table, chains + index);

		if ((entry | 1) == (hash | 1) && symbol_is(file, index, name, symbol))
			return true;
		if (!entry || (entry & 1))
			break;
	}
	return false;
}

static bool find_by_sysv_hash(struct elf_file *file, uint64_t table, const char *name,
			      Elf64_Sym *symbol)
{
	uint64_t buckets = table_entry(file, table, 0);
	uint64_t index = buckets ? table_entry(file, table, 2 + elf_hash(name) % buckets) : 0;

	for (int step = 0; index && step < CHAIN_MAX; step++) {
		if (symbol_is(file, index, name, symbol))
			return true;
		index = table_entry(file, table, 2 + buckets + index);
	}
	return false;
}

bool runtime_symbol(struct elf_file *file, const char *name, Elf64_Sym *symbol)
{
	uint64_t gnu = elf_file_dynamic(file, DT_GNU_HASH);
	uint64_t sysv = gnu ? 0 : elf_file_dynamic(file, DT_HASH);

	return gnu ? find_by_gnu_hash(file, gnu, name, symbol)
		   : sysv && find_by_sysv_hash(file, sysv, name, symbol);
}
