#include "capture/memory/allocators.h"

#include "base/text.h"
#include "binary/go_table.h"
#include "capture/memory/returns.h"
#include "preload/settings.h"
#include "symbol/tables/elf_symbols.h"

#ifdef __x86_64__
#define OWN_MACHINE EM_X86_64
#else
#define OWN_MACHINE EM_AARCH64
#endif

#define RETURNS_MAX 8

struct known_function {
	const char *name;
	enum probe_role role;
};

static const struct known_function standard[] = {
	{"malloc", ROLE_MALLOC},	  {"calloc", ROLE_CALLOC},
	{"realloc", ROLE_REALLOC},	  {"memalign", ROLE_MEMALIGN},
	{"aligned_alloc", ROLE_MEMALIGN}, {"posix_memalign", ROLE_POSIX_MEMALIGN},
	{"valloc", ROLE_MALLOC},	  {"free", ROLE_FREE},
};

/* jemalloc's own functions, and the C++ operators of an allocator that does without malloc(). */
static const struct known_function extensions[] = {
	{"mallocx", ROLE_MALLOC},
	{"rallocx", ROLE_REALLOC},
	{"dallocx", ROLE_FREE},
	{"sdallocx", ROLE_FREE},
	{"free_sized", ROLE_FREE},
	{"free_aligned_sized", ROLE_FREE},
	{"_Znwm", ROLE_NEW},
	{"_Znam", ROLE_NEW},
	{"_ZnwmRKSt9nothrow_t", ROLE_MALLOC},
	{"_ZnamRKSt9nothrow_t", ROLE_MALLOC},
	{"_ZnwmSt11align_val_t", ROLE_NEW},
	{"_ZnamSt11align_val_t", ROLE_NEW},
	{"_ZdlPv", ROLE_FREE},
	{"_ZdaPv", ROLE_FREE},
	{"_ZdlPvm", ROLE_FREE},
	{"_ZdaPvm", ROLE_FREE},
	{"_ZdlPvRKSt9nothrow_t", ROLE_FREE},
	{"_ZdaPvRKSt9nothrow_t", ROLE_FREE},
	{"_ZdlPvSt11align_val_t", ROLE_FREE},
	{"_ZdaPvSt11align_val_t", ROLE_FREE},
	{"_ZdlPvmSt11align_val_t", ROLE_FREE},
	{"_ZdaPvmSt11align_val_t", ROLE_FREE},
};

/* Programs link jemalloc under these, to use it beside the C library's allocator. */
static const char *const prefixes[] = {"je_", "_rjem_"};

typedef void symbol_fn(struct elf_file *file, const char *name, const Elf64_Sym *symbol,
		       struct allocator_file *found);

static void visit_symbols(struct elf_file *file, uint32_t table, symbol_fn *visit,
			  struct allocator_file *found)
{
	struct elf_symbols symbols;

	if (elf_symbols_init(&symbols, file, table))
		return;
	for (size_t i = 0; i < symbols.count; i++) {
		Elf64_Sym symbol = elf_symbols_get(&symbols, i);

		visit(file, elf_symbols_name(&symbols, symbol.st_name), &symbol, found);
	}
	elf_symbols_deinit(&symbols);
}

/*
 * On x86-64 the kernel emulates a probed push or branch, but steps over most other instructions,
 * which can cost ten times as much. These leave the arguments and the stack as they are, and are
 * often followed by a branch. So the probe goes after them.
 */
static uint64_t cheapest_place(struct elf_file *file, uint64_t address)
{
	static const struct {
		const char *start;
		size_t length;
	} harmless[] = {
		{"\xf3\x0f\x1e\xfa", 4}, /* endbr64 */
		{"\x48\x85\xff", 3},	 /* test %rdi,%rdi */
		{"\x4c\x8d\x64\x24", 5}, /* Go: lea N(%rsp),%r12 */
		{"\x4d\x3b\x66\x10", 4}, /* Go: cmp 16(%r14),%r12 */
		{"\x49\x3b\x66\x10", 4}, /* Go: cmp 16(%r14),%rsp */
	};
	char code[4];

	for (size_t i = 0; file->header.e_machine == EM_X86_64 && i < ARRAY_SIZE(harmless); i++) {
		if (!elf_file_read_address(file, address, code, sizeof(code)) &&
		    memcmp(code, harmless[i].start, strlen(harmless[i].start)) == 0)
			address += harmless[i].length;
	}
	return address;
}

/* Aliases share one entry. */
static void add_entry(struct elf_file *file, uint64_t address, struct allocator_entry entry,
		      struct allocator_file *found)
{
	const struct elf_segment *segment = elf_file_segment_at(file, address);

	if (!segment || !segment->executable || found->count == ALLOCATOR_ENTRIES_MAX)
		return;
	entry.offset = cheapest_place(file, address) - segment->address + segment->offset;
	for (struct allocator_entry *known = found->entries; known < found->entries + found->count;
	     known++) {
		if (known->offset != entry.offset)
			continue;
		known->extension = known->extension && entry.extension
					   ? known->extension | entry.extension
					   : 0;
		known->is_interposed |= entry.is_interposed;
		return;
	}
	found->entries[found->count++] = entry;
}

/* An exception cannot pass a return probe, which replaces the return address. */
static void add_returns(struct elf_file *file, uint64_t address, struct allocator_entry entry,
			struct allocator_file *found)
{
	uint64_t returns[RETURNS_MAX];
	size_t count = find_returns(file, address, returns, ARRAY_SIZE(returns));

	entry.role = ROLE_NEW_RETURN;
	for (size_t i = 0; i < count; i++)
		add_entry(file, returns[i], entry, found);
}

static int find_name(const struct known_function *list, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++) {
		if (*name == *list[i].name && strcmp(name, list[i].name) == 0)
			return (int)i;
	}
	return -1;
}

static void note_function(struct elf_file *file, const char *name, const Elf64_Sym *symbol,
			  struct allocator_file *found)
{
	const char *stem = name;

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		stem += text_starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;

	int plain = find_name(standard, ARRAY_SIZE(standard), stem);
	int extra = plain < 0 ? find_name(extensions, ARRAY_SIZE(extensions), stem) : -1;
	struct allocator_entry entry = {.is_interposed = plain >= 0 && stem == name,
					.extension = extra < 0 ? 0 : 1U << extra};

	if (plain < 0 && extra < 0)
		return;
	entry.role = plain < 0 ? extensions[extra].role : standard[plain].role;
	if (symbol->st_shndx == SHN_UNDEF) {
		found->imported_extensions |= entry.extension;
	} else if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC) {
		found->is_jemalloc |= strcmp(stem, "mallocx") == 0;
		size_t before = found->count;

		add_entry(file, symbol->st_value, entry, found);
		/* A table can repeat one address under a name any number of times. */
		if (entry.role == ROLE_NEW &&
		    (found->count > before || !(found->followed & entry.extension)))
			add_returns(file, symbol->st_value, entry, found);
		found->followed |= entry.extension;
	}
}

/* libstdc++ has the operators and no malloc(), and a program may have only a free() of its own. */
static bool is_allocator(const struct allocator_file *found)
{
	for (size_t i = 0; i < found->count; i++) {
		if (found->entries[i].role == ROLE_MALLOC && !found->entries[i].extension)
			return true;
	}
	return found->is_jemalloc;
}

static void note_go_rate(struct elf_file *file, const char *name, const Elf64_Sym *symbol,
			 struct allocator_file *found)
{
	(void)file;
	if (strcmp(name, "runtime.MemProfileRate") == 0)
		found->go_rate_distance = symbol->st_value;
}

static void scan_go(struct elf_file *file, const struct go_table *table,
		    struct allocator_file *found)
{
	uint64_t sample = 0, release = 0, allocate = 0;
	struct go_function function;
	char name[64];

	for (uint32_t i = 0; i < table->function_count && go_table_function_at(table, i, &function);
	     i++) {
		if (!go_table_name(table, function.name, name, sizeof(name)) ||
		    !text_starts_with(name, "runtime."))
			continue;

		const char *own = name + strlen("runtime.");

		if (strcmp(own, "profilealloc") == 0)
			sample = sample ?: function.entry;
		else if (strcmp(own, "freeSpecial") == 0)
			release = release ?: function.entry;
		else if (strcmp(own, "mallocgc") == 0)
			allocate = allocate ?: function.entry;
		/* The linker turns sampling off unless the program can read the samples. */
		found->go_samples |=
			strcmp(own, "MemProfile") == 0 || strcmp(own, "memProfileInternal") == 0;
	}
	found->is_go = true;
	found->go_samples &= sample && release;
	if (!found->go_samples)
		return add_entry(file, allocate, (struct allocator_entry){.role = ROLE_GO_MALLOC},
				 found);
	add_entry(file, release, (struct allocator_entry){.role = ROLE_GO_FREE}, found);
	add_entry(file, sample, (struct allocator_entry){.role = ROLE_GO_SAMPLE}, found);
	visit_symbols(file, SHT_SYMTAB, note_go_rate, found);
	if (found->go_rate_distance)
		found->go_rate_distance -= cheapest_place(file, sample);
}

void allocator_file_scan(struct elf_file *file, struct allocator_file *found)
{
	struct go_table table;

	*found = (struct allocator_file){0};
	if (file->header.e_machine != OWN_MACHINE || elf_file_word_size(file) != sizeof(void *))
		return;
	visit_symbols(file, SHT_DYNSYM, note_function, found);
	visit_symbols(file, SHT_SYMTAB, note_function, found);
	if (!is_allocator(found))
		found->count = 0;
	if (go_table_init(&table, file))
		scan_go(file, &table, found);
}

static void note_preload_probe(struct elf_file *file, const char *name, const Elf64_Sym *symbol,
			       struct allocator_file *found)
{
	bool samples = strcmp(name, PRELOAD_SAMPLE_PROBE) == 0;

	if (samples || strcmp(name, PRELOAD_FREE_PROBE) == 0)
		add_entry(file, symbol->st_value,
			  (struct allocator_entry){.role = samples ? ROLE_PRELOADED_SAMPLE
								   : ROLE_FREE},
			  found);
}

void allocator_file_scan_preload(struct elf_file *file, struct allocator_file *found)
{
	*found = (struct allocator_file){0};
	visit_symbols(file, SHT_SYMTAB, note_preload_probe, found);
}
