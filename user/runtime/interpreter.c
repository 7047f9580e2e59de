#include "runtime/interpreter.h"

#include "base/util.h"
#include "runtime/table.h"
#include "shared/machine.h"

#define CHAIN_MAX 256
#define SYMBOL_NAME_MAX 64

const struct interpreter_type *interpreter_type_of(uint32_t kind)
{
	for (size_t i = 0; runtime_table[i]; i++) {
		if (runtime_table[i]->interpreter && runtime_table[i]->interpreter->walk == kind)
			return runtime_table[i]->interpreter;
	}
	return NULL;
}

/* A post-link optimizer such as BOLT moves the hot functions to a segment of their own. */
static void span_code(const struct elf_file *file, uint64_t origin, struct interpreter *interpreter)
{
	uint64_t start = UINT64_MAX, end = 0;

	vec_for_each(segment, &file->segments) {
		if (!segment->executable)
			continue;
		start = MIN(start, segment->address);
		end = MAX(end, segment->address + segment->size);
	}
	interpreter->code = start - origin;
	interpreter->code_size = end - start;
}

int runtime_recognise(struct elf_file *file, uint64_t offset, uint64_t size,
		      struct interpreter *interpreter, struct bd_error *error)
{
	uint64_t middle;
	int status = -ENOENT;

	/* A mapping's first and last pages may hold parts of other segments. */
	if (file->header.e_machine != MACHINE_ELF || elf_file_word_size(file) != 8 ||
	    !elf_file_address_of(file, offset + size / 2, &middle))
		return -ENOENT;
	for (uint32_t kind = 0; kind < RUNTIME_KINDS && status == -ENOENT; kind++) {
		*interpreter = (struct interpreter){.runtime = kind};
		span_code(file, middle - size / 2, interpreter);
		status = interpreter_type_of(kind)->recognise(file, middle - size / 2, interpreter,
							      error);
	}
	return status;
}

/* 0 if it cannot be read, which ends both kinds of chain. */
static uint32_t table_entry(struct elf_file *file, uint64_t table, uint64_t index)
{
	uint32_t entry;

	return elf_file_read_address(file, table + index * sizeof(entry), &entry, sizeof(entry))
		       ? 0
		       : entry;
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

static bool find_by_old_hash(struct elf_file *file, uint64_t table, const char *name,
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
	uint64_t old = gnu ? 0 : elf_file_dynamic(file, DT_HASH);

	return gnu ? find_by_gnu_hash(file, gnu, name, symbol)
		   : old && find_by_old_hash(file, old, name, symbol);
}
