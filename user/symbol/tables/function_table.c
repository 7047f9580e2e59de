#include "symbol/tables/function_table.h"

#include "base/text.h"
#include "symbol/demangle/demangle.h"
#include "symbol/tables/elf_symbols.h"

#define VERSION_HIDDEN 0x8000
#define NESTING_MAX 64
/* Crafted names can all be the tails of one huge string, so none is read to its end here. */
#define COMPARED_MAX 256
/* With smaller string tables, it is not worth saving memory. */
#define LARGE_BYTES MIB

/* Where the section ends, if it holds code at `address`; otherwise 0. */
static uint64_t code_end(struct elf_file *file, uint16_t section, uint64_t address)
{
	const GElf_Shdr *header = elf_file_section_header(file, section);

	if (section == SHN_UNDEF || section >= SHN_LORESERVE)
		return 0;
	if (!elf_file_has_sections(file)) {
		const struct elf_segment *segment = elf_file_segment_at(file, address);

		return segment && segment->executable ? segment->address + segment->size : 0;
	}
	if (!header || !(header->sh_flags & SHF_EXECINSTR) ||
	    address - header->sh_addr >= header->sh_size)
		return 0;
	return header->sh_addr + header->sh_size;
}

/* Labels that tools make: they mark a place, and name no function. */
static bool is_marker(const char *name)
{
	return name[0] == '$' || text_starts_with(name, ".L") ||
	       text_starts_with(name, ".annobin") || text_starts_with(name, "__start_") ||
	       text_starts_with(name, "__stop_");
}

static bool names_code(const Elf64_Sym *symbol, const char *name)
{
	unsigned int type = ELF64_ST_TYPE(symbol->st_info);

	return name[0] && (type == STT_FUNC || type == STT_GNU_IFUNC ||
			   (type == STT_NOTYPE && !is_marker(name)));
}

static bool has_local_functions(const struct elf_symbols *symbols)
{
	for (size_t i = 0; i < symbols->count; i++) {
		if (elf_symbols_get(symbols, i).st_info == ELF64_ST_INFO(STB_LOCAL, STT_FUNC))
			return true;
	}
	return false;
}

/* Lower is better: the name that a programmer would have called it by. */
static uint64_t alias_rank(const struct function_symbol *function)
{
	const char *name = function->name;
	size_t length = strnlen(name, COMPARED_MAX), underscores = 0;
	const char *version = memchr(name, '@', length);
	bool hidden = function->hidden || (version && version[1] != '@');

	while (underscores < length && name[underscores] == '_')
		underscores++;
	/* The vDSO's plain names are also the C library's, which calls it. */
	if (text_starts_with(name, "__vdso_"))
		return 0;
	return (uint64_t)(function->binding == STB_LOCAL) << 42 | (uint64_t)hidden << 41 |
	       (uint64_t)underscores << 21 | (uint64_t)(function->binding == STB_WEAK) << 20 |
	       (version ? (size_t)(version - name) : length);
}

/* Outer functions before those within them, and the best of each set of aliases first. */
static int compare_functions(const void *left, const void *right)
{
	const struct function_symbol *a = left, *b = right;
	uint64_t rank_a, rank_b;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	if (a->sized != b->sized)
		return COMPARE(b->sized, a->sized);
	if (a->size != b->size)
		return COMPARE(b->size, a->size);
	rank_a = alias_rank(a);
	rank_b = alias_rank(b);
	return rank_a != rank_b ? COMPARE(rank_a, rank_b) : strncmp(a->name, b->name, COMPARED_MAX);
}

static void sort_functions(struct function_table *table)
{
	if (!table->is_sorted)
		vec_sort(&table->functions, compare_functions);
	table->is_sorted = true;
}

static bool has_function(const struct function_table *table, const Elf64_Sym *symbol)
{
	size_t after = vec_count_up_to(&table->functions, start, symbol->st_value);

	for (size_t back = 1; back <= MIN(after, NESTING_MAX); back++) {
		const struct function_symbol *function = &table->functions.items[after - back];

		if (function->start == symbol->st_value &&
		    function->binding == ELF64_ST_BIND(symbol->st_info) &&
		    (function->sized ? function->size : 0) == symbol->st_size)
			return true;
	}
	return false;
}

/* Whether the table has all of these functions already, as it has with an unstripped binary's. */
static bool has_exports(struct function_table *table, const struct elf_symbols *exports,
			struct elf_file *file)
{
	sort_functions(table);
	for (size_t i = 0; i < exports->count; i++) {
		Elf64_Sym symbol = elf_symbols_get(exports, i);

		if (!names_code(&symbol, "any") ||
		    !code_end(file, symbol.st_shndx, symbol.st_value))
			continue;
		if (!has_function(table, &symbol) ||
		    (exports->versions && (exports->versions[i] & VERSION_HIDDEN)))
			return false;
	}
	return true;
}

int function_table_add(struct function_table *table, struct elf_file *file, uint32_t type)
{
	CLEANUP(elf_symbols_deinit) struct elf_symbols symbols;
	int err = elf_symbols_init_entries(&symbols, file, type);
	bool complete;

	if (!err && type == SHT_DYNSYM && table->string_bytes >= LARGE_BYTES &&
	    has_exports(table, &symbols, file))
		return 0;
	err = err ?: elf_symbols_load_names(&symbols, file);
	if (err)
		return err;
	if (vec_reserve(&table->functions, symbols.count) || vec_reserve(&table->string_tables, 1))
		return -ENOMEM;
	complete = type == SHT_SYMTAB && has_local_functions(&symbols);
	for (size_t i = 0; i < symbols.count; i++) {
		Elf64_Sym symbol = elf_symbols_get(&symbols, i);
		const char *name = elf_symbols_name(&symbols, symbol.st_name);
		uint64_t room;

		/* The lowest bit marks a function of Thumb instructions. */
		if (file->header.e_machine == EM_ARM)
			symbol.st_value &= ~1ULL;
		room = code_end(file, symbol.st_shndx, symbol.st_value);
		if (!room || !names_code(&symbol, name))
			continue;
		room = MIN(room - symbol.st_value, UINT32_MAX);
		if (symbol.st_size > room)
			continue;
		table->functions.items[table->functions.count++] = (struct function_symbol){
			.name = name,
			.start = symbol.st_value,
			.size = symbol.st_size ? symbol.st_size : room,
			.sized = symbol.st_size,
			.hidden = symbols.versions && (symbols.versions[i] & VERSION_HIDDEN),
			.complete = complete,
			.binding = ELF64_ST_BIND(symbol.st_info),
		};
	}
	table->is_sorted = false;
	table->string_bytes += symbols.names_size;
	table->string_tables.items[table->string_tables.count++] = TAKE(symbols.names);
	return 0;
}

/* 1 + the index of the innermost sized function around `address`, from the `from`th outwards. */
static uint32_t enclosing(const struct function_table *table, uint32_t from, uint64_t address)
{
	for (unsigned int depth = 0; from && depth < NESTING_MAX; depth++) {
		const struct function_symbol *function = &table->functions.items[from - 1];

		if (function->sized && address - function->start < function->size)
			return from;
		from = function->parent;
	}
	return 0;
}

static void free_string_tables(struct function_table *table)
{
	vec_for_each(strings, &table->string_tables)
		free(*strings);
	vec_free(&table->string_tables);
}

/* Names that share their bytes could take far more room one by one than in their tables. */
static bool is_worth_packing(const struct function_table *table)
{
	size_t bytes = 0, most = 2 * table->string_bytes;

	if (table->string_bytes < LARGE_BYTES)
		return false;
	vec_for_each(function, &table->functions)
		bytes += bytes < most ? strnlen(function->name, MANGLED_MAX) : 0;
	vec_for_each(alias, &table->aliases)
		bytes += bytes < most ? strnlen(alias->name, MANGLED_MAX) : 0;
	return bytes < most;
}

/* Neighbours have much of their names in common. */
static int pack_names(struct function_table *table)
{
	int err = (table->packed = packed_names_create()) ? 0 : -ENOMEM;

	vec_for_each(function, &table->functions)
		err = err ?: packed_names_add(table->packed, function->name, &function->packed);
	vec_for_each(alias, &table->aliases)
		err = err ?: packed_names_add(table->packed, alias->name, &alias->packed);
	if (err || packed_names_finish(table->packed))
		return -ENOMEM;
	free_string_tables(table);
	table->string_bytes = packed_names_memory(table->packed);
	return 0;
}

int function_table_finish(struct function_table *table)
{
	struct function_symbol *kept = table->functions.items;
	uint32_t count = 0;

	sort_functions(table);
	vec_for_each(function, &table->functions) {
		struct function_symbol *last = count ? &kept[count - 1] : NULL;

		if (last && last->start == function->start &&
		    (last->size == function->size || !function->sized)) {
			last->complete |= function->complete;
			if (strncmp(last->name, function->name, COMPARED_MAX) != 0 &&
			    vec_push(&table->aliases, *function))
				return -ENOMEM;
			continue;
		}
		function->parent = enclosing(table, count, function->start);
		/* Without a size, a symbol within a function is just a label. */
		if (function->sized || !function->parent)
			kept[count++] = *function;
	}
	table->functions.count = count;
	/* There was room for every symbol of every table. */
	kept = count ? realloc(kept, count * sizeof(*kept)) : NULL;
	if (kept) {
		table->functions.items = kept;
		table->functions.capacity = count;
	}
	return is_worth_packing(table) ? pack_names(table) : 0;
}

const char *function_table_name(const struct function_table *table,
				const struct function_symbol *function)
{
	return table->packed ? packed_names_get(table->packed, function->packed) : function->name;
}

size_t function_table_aliases(const struct function_table *table,
			      const struct function_symbol *function,
			      const struct function_symbol **aliases)
{
	size_t first =
		function->start ? vec_count_up_to(&table->aliases, start, function->start - 1) : 0;
	size_t count = vec_count_up_to(&table->aliases, start, function->start) - first;

	*aliases = count ? &table->aliases.items[first] : NULL;
	return count;
}

void function_table_deinit(struct function_table *table)
{
	free_string_tables(table);
	packed_names_destroy(&table->packed);
	vec_free(&table->functions);
	vec_free(&table->aliases);
}

/*
 * Whether a symbol without a size, the last before `address`, can be trusted to reach it. FDEs
 * survive stripping, and keep it from being stretched over the unnamed functions after it.
 */
static bool reaches(const struct function_symbol *function, struct cfi_section *eh_frame,
		    uint64_t address)
{
	CLEANUP(fde_release) struct fde before = {0};

	if (address - function->start >= function->size)
		return false;

	int err = eh_frame->file->eh_frame_header.size
			  ? cfi_section_find(eh_frame, address, &before)
			  : -ENOENT;

	if ((err && err != -ENOENT) || before.start > function->start)
		return address == function->start;
	if (before.start == function->start && before.size)
		return !err;
	return function->complete || address == function->start;
}

const struct function_symbol *function_table_find(const struct function_table *table,
						  struct cfi_section *eh_frame, uint64_t address)
{
	const struct function_symbol *functions = table->functions.items;
	uint32_t after = vec_count_up_to(&table->functions, start, address);

	if (after && !functions[after - 1].sized)
		return reaches(&functions[after - 1], eh_frame, address) ? &functions[after - 1]
									 : NULL;
	after = enclosing(table, after, address);
	return after ? &functions[after - 1] : NULL;
}
