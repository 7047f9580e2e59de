/*
 * Finds Go's function table. An external linker may merge its section into another, and section
 * headers may be gone, so the search starts from the runtime's module data: a writable record
 * whose first two words point to the table and to the names within it.
 */
#include "binary/go_table.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define SEARCHED_MAX (256 * MIB)
#define CHUNK_WORDS 6144 /* a multiple of the three words of a relocation */
/* Each candidate costs a read, and a crafted file can be full of them. */
#define CANDIDATES_MAX (1 << 20)
#define TREES_CHECKED 16
#define FUNCTIONS_CHECKED 1024

/* Words of the module data. Releases add fields before `gofunc`, so its place is searched for. */
enum {
	MODULE_TABLE = 0,
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA_FIRST = 38,
	MODULE_WORDS = 48,
};

struct pclntab_header {
	uint32_t magic;
	uint16_t zero;
	uint8_t instruction_size, pointer_size;
	uint64_t function_count, file_count, unused;
	uint64_t names, units, files, values, functions; /* from the header */
};

struct pclntab_search {
	struct go_table *table;
	struct elf_section relocations;
	uint64_t words[CHUNK_WORDS + 3];
	int64_t bytes_left, candidates_left;
	uint64_t module_address;
	uint64_t module[MODULE_WORDS];
};

typedef bool chunk_fn(struct pclntab_search *search, uint64_t address, size_t count);

/* Calls `visit` on each chunk of a range until it returns true. Chunks overlap by 3 words. */
static bool scan(struct pclntab_search *search, uint64_t address, uint64_t offset, uint64_t size,
		 chunk_fn *visit)
{
	for (uint64_t at = -address % 8; at + 8 <= size; at += 8 * CHUNK_WORDS) {
		size_t bytes = MIN(sizeof(search->words), size - at) / 8 * 8;

		memset((char *)search->words + bytes, 0, sizeof(search->words) - bytes);
		search->bytes_left -= (int64_t)sizeof(search->words);
		if (search->bytes_left < 0 ||
		    elf_file_read_once(search->table->file, offset + at, search->words, bytes))
			return false;
		if (visit(search, address + at, MIN(bytes / 8, CHUNK_WORDS)))
			return true;
	}
	return false;
}

static bool scan_relocations(struct pclntab_search *search, chunk_fn *visit)
{
	search->bytes_left = SEARCHED_MAX;
	return scan(search, 0, search->relocations.offset, search->relocations.size, visit);
}

/* Fills the table in if `address` and `names` are what module data starts with. */
static bool try_header(struct pclntab_search *search, uint64_t address, uint64_t names)
{
	struct go_table *table = search->table;
	struct pclntab_header header;

	/* The names follow the header closely, which rules out nearly every other pair of words. */
	if (names - address < sizeof(header) || names - address > 256 || address % 8 ||
	    --search->candidates_left < 0 ||
	    elf_file_read_address(table->file, address, &header, sizeof(header)) ||
	    (header.magic != MAGIC_GO_1_18 && header.magic != MAGIC_GO_1_20) || header.zero ||
	    header.pointer_size != 8 || !header.instruction_size ||
	    header.names != names - address || header.names > header.units ||
	    header.files > header.values || header.function_count > INT32_MAX)
		return false;
	table->names = names;
	table->units = address + header.units;
	table->files = address + header.files;
	table->values = address + header.values;
	table->functions = address + header.functions;
	table->function_count = header.function_count;
	table->instruction_size = header.instruction_size;
	table->has_start_lines = header.magic == MAGIC_GO_1_20;
	return true;
}

static bool find_in_data(struct pclntab_search *search, uint64_t address, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		search->module_address = address + 8 * i;
		if (try_header(search, search->words[i + MODULE_TABLE],
			       search->words[i + MODULE_NAMES]))
			return true;
	}
	return false;
}

/* A position-independent file may hold its pointers only in its relocations. */
static bool find_in_relocations(struct pclntab_search *search, uint64_t address, size_t count)
{
	const Elf64_Rela *relocations = (const Elf64_Rela *)search->words;

	(void)address;
	for (size_t i = 0; i < count / 3; i++) {
		search->module_address = relocations[i].r_offset;
		if (relocations[i + 1].r_offset == search->module_address + 8 &&
		    try_header(search, relocations[i].r_addend, relocations[i + 1].r_addend))
			return true;
	}
	return false;
}

static bool relocate_module(struct pclntab_search *search, uint64_t address, size_t count)
{
	const Elf64_Rela *relocations = (const Elf64_Rela *)search->words;

	(void)address;
	for (size_t i = 0; i < count / 3; i++) {
		uint64_t word = (relocations[i].r_offset - search->module_address) / 8;

		if (word < MODULE_WORDS && !ELF64_R_SYM(relocations[i].r_info))
			search->module[word] = relocations[i].r_addend;
	}
	return false;
}

static bool read_module(struct pclntab_search *search)
{
	struct elf_file *file = search->table->file;

	vec_for_each(segment, &file->segments) {
		if (segment->writable &&
		    scan(search, segment->address, segment->offset, segment->size, find_in_data))
			return !elf_file_read_address(file, search->module_address, search->module,
						      sizeof(search->module));
	}
	if (!elf_file_dynamic_table(file, DT_RELA, elf_file_dynamic(file, DT_RELASZ),
				    &search->relocations) ||
	    !scan_relocations(search, find_in_relocations))
		return false;
	scan_relocations(search, relocate_module);
	return true;
}

static bool trees_are_sound(const struct go_table *table)
{
	struct go_function function;
	unsigned int checked = 0;

	for (uint32_t i = 0; i < MIN(table->function_count, FUNCTIONS_CHECKED); i++) {
		if (!go_table_function_at(table, i, &function) ||
		    function.inline_tree == UINT32_MAX)
			continue;
		if (!go_table_tree_is_valid(table, &function))
			return false;
		if (++checked == TREES_CHECKED)
			break;
	}
	return true;
}

/* A quick test, so that programs in other languages are not searched. */
static bool may_be_go(const struct elf_file *file)
{
	struct elf_section section;

	return elf_file_word_size(file) == 8 &&
	       (!elf_file_has_sections(file) || elf_file_section(file, ".go.buildinfo", &section) ||
		elf_file_section(file, ".gopclntab", &section) ||
		elf_file_section(file, ".note.go.buildid", &section));
}

bool go_table_init(struct go_table *table, struct elf_file *file)
{
	AUTO_FREE struct pclntab_search *search =
		may_be_go(file) ? calloc(1, sizeof(*search)) : NULL;

	*table = (struct go_table){.file = file};
	if (!search)
		return false;
	search->table = table;
	search->bytes_left = SEARCHED_MAX;
	search->candidates_left = CANDIDATES_MAX;
	if (!read_module(search) || !elf_file_segment_at(file, search->module[MODULE_TEXT])) {
		table->function_count = 0;
		return false;
	}
	table->text = search->module[MODULE_TEXT];
	for (size_t word = MODULE_FUNCTION_DATA_FIRST; word < MODULE_WORDS; word++) {
		table->function_data = search->module[word];
		if (trees_are_sound(table))
			return true;
	}
	table->function_data = 0;
	return true;
}
