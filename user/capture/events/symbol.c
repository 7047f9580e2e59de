/* Finds where in a file a uprobe goes. */
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/go_table.h"
#include "capture/events/kinds.h"
#include "symbol/debug_file.h"
#include "symbol/demangle/demangle.h"
#include "symbol/tables/elf_symbols.h"

#define VERSION_HIDDEN 0x8000

/* How well a symbol matches the requested name. A greater value is a better match. */
enum fit {
	FIT_NONE,
	FIT_DEMANGLED,
	FIT_OLD_VERSION,
	FIT_EXACT,
};

struct probe_candidate {
	uint64_t address, size;
	bool indirect;
	char name[128];
};

struct probe_lookup {
	struct spelling spelling;
	enum fit fit;
	struct probe_candidate best, other; /* `other` fits as well, at another address */
	struct writer *demangled;
};

static enum fit fit_of(struct probe_lookup *lookup, const char *name, bool old_version)
{
	const char *wanted = lookup->spelling.typed, *version = strchrnul(name, '@');
	struct writer *demangled = lookup->demangled;
	size_t length = version - name;

	if (strcmp(name, wanted) == 0 || (strncmp(name, wanted, length) == 0 && !wanted[length]))
		return old_version || (*version && version[1] != '@') ? FIT_OLD_VERSION : FIT_EXACT;
	/* A .cold piece is never called, and a .part piece sees only some of the calls. */
	if (lookup->fit > FIT_DEMANGLED || strstr(name, ".cold") || strstr(name, ".part."))
		return FIT_NONE;
	demangled->buffer.count = 0;
	demangle(demangled, name);
	writer_char(demangled, 0);
	if (demangled->error)
		return FIT_NONE;
	spelling_offer_copy(&lookup->spelling, demangled->buffer.items);
	return strcmp(demangled->buffer.items, wanted) == 0 ? FIT_DEMANGLED : FIT_NONE;
}

static void consider(struct probe_lookup *lookup, const char *name, bool old_version,
		     struct probe_candidate candidate)
{
	enum fit fit = fit_of(lookup, name, old_version);

	if (fit == FIT_NONE || fit < lookup->fit)
		return;
	snprintf(candidate.name, sizeof(candidate.name), "%s", name);
	if (fit > lookup->fit) {
		lookup->fit = fit;
		lookup->best = candidate;
		lookup->other.address = 0;
	} else if (candidate.address != lookup->best.address) {
		lookup->other = candidate;
	}
}

static void search_table(struct probe_lookup *lookup, struct elf_file *file, uint32_t type)
{
	struct elf_symbols symbols;

	if (elf_symbols_init(&symbols, file, type))
		return;
	for (size_t i = 0; i < symbols.count; i++) {
		Elf64_Sym symbol = elf_symbols_get(&symbols, i);
		bool indirect = ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;

		if (symbol.st_shndx != SHN_UNDEF &&
		    (indirect || ELF64_ST_TYPE(symbol.st_info) == STT_FUNC))
			consider(lookup, elf_symbols_name(&symbols, symbol.st_name),
				 symbols.versions && symbols.versions[i] & VERSION_HIDDEN,
				 (struct probe_candidate){symbol.st_value, symbol.st_size, indirect,
							  ""});
	}
	elf_symbols_deinit(&symbols);
}

static void search_go(struct probe_lookup *lookup, struct elf_file *file)
{
	struct go_function function;
	struct go_table table;
	char name[1024];

	if (!go_table_init(&table, file))
		return;
	for (uint32_t i = 0; i < table.function_count && go_table_function_at(&table, i, &function);
	     i++) {
		if (go_table_name(&table, function.name, name, sizeof(name)))
			consider(lookup, name, false,
				 (struct probe_candidate){.address = function.entry,
							  .size = function.end - function.entry});
	}
}

static void search_stripped(struct probe_lookup *lookup, struct elf_file *file, const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);
	const struct symbol_search search = {.path = real ?: path, .root = -1};
	struct debug_file debug = {0};
	struct bd_error ignored;

	debug_file_find(file, &search, &debug, &ignored);
	if (debug.elf || mini_debug_open(file, &debug.elf) == 0) {
		search_table(lookup, debug.elf, SHT_SYMTAB);
		elf_file_close(debug.elf);
	}
	if (lookup->fit == FIT_NONE)
		search_go(lookup, file);
}

static int find_function(struct elf_file *file, const char *path, const char *symbol,
			 struct probe_candidate *found, struct bd_error *error)
{
	CLEANUP(writer_deinit) struct writer demangled = writer_to_memory();
	struct probe_lookup lookup = {.spelling = spelling_of(symbol), .demangled = &demangled};

	search_table(&lookup, file, SHT_DYNSYM);
	search_table(&lookup, file, SHT_SYMTAB);
	if (lookup.fit == FIT_NONE)
		search_stripped(&lookup, file, path);
	if (lookup.fit == FIT_NONE)
		return event_not_found(&lookup.spelling,
				       "it may be inlined, stripped, or in a library", error,
				       "%s has no function '%s'", path, symbol);
	if (lookup.other.address)
		return fail(error, -ENOTUNIQ,
			    "%s has several functions '%s': choose one by its symbol or address, "
			    "such as %s at 0x%" PRIx64 " or %s at 0x%" PRIx64,
			    path, symbol, lookup.best.name, lookup.best.address, lookup.other.name,
			    lookup.other.address);
	if (lookup.best.indirect)
		return fail(error, -EINVAL,
			    "%s in %s only chooses an implementation, once, at start-up: probe the "
			    "one that a profile shows",
			    symbol, path);
	*found = lookup.best;
	return 0;
}

static int locate(struct elf_file *file, const char *path, const char *symbol, uint64_t offset,
		  uint64_t *file_offset, struct bd_error *error)
{
	struct probe_candidate function = {0};
	bool by_address = text_starts_with(symbol, "0x") && event_number(symbol, &function.address);
	int status = by_address ? 0 : find_function(file, path, symbol, &function, error);

	if (status)
		return status;
	if (function.size && offset >= function.size)
		return fail(error, -ERANGE, "%s in %s is only %" PRIu64 " bytes long", symbol, path,
			    function.size);

	uint64_t address = function.address + offset;
	const struct elf_segment *segment = elf_file_segment_at(file, address);

	if (!segment || !segment->executable)
		return fail(error, -ERANGE, "%s has no code at 0x%" PRIx64, path, address);
	*file_offset = address - segment->address + segment->offset;
	return 0;
}

int probe_locate(const char *path, const char *symbol, uint64_t offset, uint64_t *file_offset,
		 struct bd_error *error)
{
	int fd = open_regular_in_root(-1, path);
	struct elf_file *file;

	if (fd < 0)
		return fail(error, fd, "cannot probe %s: %s", path,
			    fd == -EINVAL ? "it is not a regular file" : errno_text(fd));

	int status = elf_file_open(fd, &file, NULL);

	if (status)
		return fail(error, status,
			    "cannot probe %s: it is no ELF program or library (for a script, probe "
			    "its interpreter)",
			    path);
	status = locate(file, path, symbol, offset, file_offset, error);
	elf_file_close(file);
	return status;
}
