#include "symbol/symbolizer.h"

#include "binary/go_table.h"
#include "symbol/debug_file.h"
#include "symbol/demangle/demangle.h"
#include "symbol/dwarf/reader.h"
#include "symbol/tables/function_table.h"
#include "symbol/tables/inline_chain.h"
#include "symbol/tables/plt.h"

/* An open file's headers, and a typical share of its cache. */
#define FILE_BYTES (64 * KIB)

/*
 * Each find is bounded, but a crafted file can make every one slow. Past this much CPU time, which
 * is tens of times what real files take, a binary is named from its symbol table alone.
 */
#define BUDGET_NS (5 * NS_PER_S)
#define BUDGET_NS_PER_BYTE 200
#define BUDGET_NS_PER_FIND NS_PER_MS
#define BUDGET_BYTES_MAX GIB
/* Reading the CPU clock costs more than most finds, so it starts only once they took this long. */
#define UNTIMED_NS (500 * NS_PER_MS)

struct symbolizer {
	struct elf_file *binary;
	struct elf_file *debug, *shared; /* kept only for `dwarf`; each may be NULL */
	struct dwarf_reader *dwarf;	 /* or NULL */
	struct function_table functions;
	struct plt plt;
	struct cfi_section eh_frame;
	struct go_table go; /* empty unless it is a Go program */
	struct inline_chain result;
	int64_t cpu_budget;
	uint64_t untimed_ns;
	char *path;
	bool warned;
};

/* Returns 0 or -ENOMEM. Any other failure is a `problem`. */
static int note_table(int err, struct bd_error *problem)
{
	if (err && err != -ENOENT)
		error_format(problem, err, "its symbol table %s",
			     err == -EFBIG    ? "is too large"
			     : err == -ESTALE ? "changed while it was read"
					      : "is damaged");
	return err == -ENOMEM ? err : 0;
}

static int load_functions(struct symbolizer *symbolizer, struct bd_error *problem)
{
	struct function_table *table = &symbolizer->functions;
	struct elf_file *mini = NULL;
	int err = -ENOENT;

	if (symbolizer->debug) {
		err = function_table_add(table, symbolizer->debug, SHT_SYMTAB);
		if (note_table(err, problem))
			return err;
	}
	if (err)
		err = function_table_add(table, symbolizer->binary, SHT_SYMTAB);
	if (err == -ENOENT)
		err = mini_debug_open(symbolizer->binary, &mini)
			      ?: function_table_add(table, mini, SHT_SYMTAB);
	elf_file_close(mini);
	if (note_table(err, problem) ||
	    note_table(function_table_add(table, symbolizer->binary, SHT_DYNSYM), problem))
		return -ENOMEM;
	return function_table_finish(table);
}

static int load(struct symbolizer *symbolizer, const struct symbol_search *search,
		struct bd_error *problem)
{
	struct debug_file owner;
	uint64_t stored;
	int err;

	if (search->found) {
		owner = *search->found;
		search->found->elf = NULL;
	} else {
		debug_file_find(symbolizer->binary, search, &owner, problem);
	}
	symbolizer->debug = owner.elf;
	if (symbolizer->debug)
		problem->code = 0;
	if (elf_file_is_cut_short(symbolizer->binary))
		error_format(problem, -ENOEXEC, "the file is cut short, so names may be missing");
	plt_init(&symbolizer->plt, symbolizer->binary);
	cfi_section_init(&symbolizer->eh_frame, symbolizer->binary, false);
	go_table_init(&symbolizer->go, symbolizer->binary);
	err = load_functions(symbolizer, problem);

	if (!owner.elf) {
		owner = (struct debug_file){.elf = symbolizer->binary, .root = search->root};
		strncat(owner.path, search->path && !search->root_is_gone ? search->path : "",
			sizeof(owner.path) - 1);
	}
	stored = elf_file_stored_size(owner.elf);
	symbolizer->cpu_budget = BUDGET_NS + BUDGET_NS_PER_BYTE * MIN(stored, BUDGET_BYTES_MAX);
	if (err || search->no_dwarf || !has_dwarf(owner.elf)) {
		elf_file_close(TAKE(symbolizer->debug));
		return err;
	}
	symbolizer->shared = debug_file_open_shared(&owner, search, problem);
	symbolizer->dwarf = dwarf_reader_create(owner.elf, symbolizer->shared);
	return symbolizer->dwarf ? 0 : -ENOMEM;
}

int symbolizer_create(struct elf_file *file, const struct symbol_search *search,
		      struct symbolizer **symbolizer)
{
	struct symbolizer *created = calloc(1, sizeof(*created));
	struct bd_error problem = {0};

	if (!created) {
		elf_file_close(file);
		return -ENOMEM;
	}
	created->binary = file;
	created->result = inline_chain_empty();
	created->path = strdup(search->display_name ?: search->path ?: "");
	if (!created->path || load(created, search, &problem)) {
		symbolizer_destroy(created);
		return -ENOMEM;
	}
	created->warned = problem.code;
	if (problem.code)
		log_warning(search->log, "%s: %s", created->path, problem.message);
	symbolizer_warn(created, search->log);
	*symbolizer = created;
	return 0;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	inline_chain_deinit(&symbolizer->result);
	dwarf_reader_destroy(symbolizer->dwarf);
	cfi_section_deinit(&symbolizer->eh_frame);
	plt_deinit(&symbolizer->plt);
	function_table_deinit(&symbolizer->functions);
	elf_file_close(symbolizer->shared);
	elf_file_close(symbolizer->debug);
	elf_file_close(symbolizer->binary);
	free(symbolizer->path);
	free(symbolizer);
}

void symbolizer_warn(struct symbolizer *symbolizer, const struct logger *log)
{
	const char *why;

	if (symbolizer->warned)
		return;
	if (elf_file_changed(symbolizer->binary))
		why = "the file was rewritten while it was read, so names may be missing";
	else if (symbolizer->cpu_budget < 0)
		why = "its debug information takes too long to read, so the rest is left out";
	else if (symbolizer->dwarf && dwarf_reader_is_damaged(symbolizer->dwarf))
		why = "its DWARF is damaged or too large, so lines and inlined frames may be "
		      "missing";
	else
		return;
	symbolizer->warned = true;
	log_warning(log, "%s: %s", symbolizer->path, why);
}

static int find_stub(struct symbolizer *symbolizer, uint64_t address)
{
	const struct function_symbol *resolver;
	struct plt_target target;
	const char *name = target.name;
	int err = plt_find(&symbolizer->plt, address, &target);

	if (err)
		return err;
	if (target.resolver) {
		resolver = function_table_find(&symbolizer->functions, &symbolizer->eh_frame,
					       target.resolver);
		if (!resolver || resolver->start != target.resolver)
			return -ENOENT;
		name = function_table_name(&symbolizer->functions, resolver);
	}
	inline_chain_add(&symbolizer->result, name, NAME_PLT_STUB, NULL, 0);
	return 0;
}

static bool find_go(struct symbolizer *symbolizer, uint64_t address)
{
	const struct go_table *table = &symbolizer->go;
	struct go_frame frames[INLINE_DEPTH_MAX];
	char name[MANGLED_MAX], path[STRING_MAX];
	struct go_function function;
	size_t count;

	if (symbolizer->cpu_budget < 0 || !go_table_function(table, address, &function))
		return false;
	count = go_table_frames(table, &function, address, frames, ARRAY_SIZE(frames));
	for (size_t i = 0; i < count; i++) {
		bool has_path = go_table_path(table, frames[i].path, path, sizeof(path));

		if (!go_table_name(table, frames[i].name, name, sizeof(name))) {
			inline_chain_clear(&symbolizer->result);
			return false;
		}
		inline_chain_add(&symbolizer->result, name, NAME_GO, has_path ? path : NULL,
				 frames[i].line);
	}
	return count;
}

static void find_native(struct symbolizer *symbolizer, uint64_t address)
{
	const struct function_symbol *function =
		function_table_find(&symbolizer->functions, &symbolizer->eh_frame, address);
	struct linker_names names = {.table = &symbolizer->functions};
	char best[MANGLED_MAX + 1] = "";

	if (function)
		names.alias_count =
			function_table_aliases(&symbolizer->functions, function, &names.aliases);
	else
		function = vdso_find_entry(&symbolizer->functions, &symbolizer->eh_frame, address);
	if (function)
		names.best = strncat(best, function_table_name(names.table, function), MANGLED_MAX);
	if (symbolizer->dwarf && symbolizer->cpu_budget >= 0 &&
	    dwarf_reader_find(symbolizer->dwarf, address, &names, &symbolizer->result))
		return;
	if (function)
		inline_chain_add(&symbolizer->result, best, NAME_LINKER, NULL, 0);
}

int symbolizer_find(struct symbolizer *symbolizer, uint64_t address,
		    const struct source_line **lines)
{
	bool timed = symbolizer->untimed_ns >= UNTIMED_NS;
	clockid_t clock = timed ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
	uint64_t began = clock_ns(clock), took;

	inline_chain_clear(&symbolizer->result);
	if (plt_contains(&symbolizer->plt, address)) {
		if (find_stub(symbolizer, address) == -ENOMEM)
			return -ENOMEM;
	} else if (!find_go(symbolizer, address)) {
		find_native(symbolizer, address);
	}
	took = clock_ns(clock) - began;
	symbolizer->untimed_ns += timed ? 0 : took;
	if (symbolizer->cpu_budget >= 0)
		symbolizer->cpu_budget += (int64_t)(BUDGET_NS_PER_FIND - (timed ? took : 0));
	return inline_chain_finish(&symbolizer->result, lines);
}

bool symbolizer_bounds(struct symbolizer *symbolizer, uint64_t address, uint64_t *start,
		       uint64_t *end)
{
	const struct function_symbol *symbol =
		function_table_find(&symbolizer->functions, &symbolizer->eh_frame, address);
	struct go_function go;

	if (symbol) {
		*start = symbol->start;
		*end = symbol->start + symbol->size;
	} else if (go_table_function(&symbolizer->go, address, &go)) {
		*start = go.entry;
		*end = go.end;
	} else {
		return false;
	}
	return true;
}

const uint8_t *symbolizer_source_md5(struct symbolizer *symbolizer, uint64_t address,
				     const char *path)
{
	return symbolizer->dwarf ? dwarf_reader_source_md5(symbolizer->dwarf, address, path) : NULL;
}

bool symbolizer_is_loaded(const struct symbolizer *symbolizer)
{
	return !symbolizer->dwarf && !symbolizer->go.function_count;
}

size_t symbolizer_memory(const struct symbolizer *symbolizer)
{
	const struct function_table *table = &symbolizer->functions;
	size_t files = 1 + (symbolizer->debug != NULL) + (symbolizer->shared != NULL);

	return files * FILE_BYTES + table->string_bytes + plt_memory(&symbolizer->plt) +
	       (table->functions.count + table->aliases.count) * sizeof(*table->functions.items) +
	       (symbolizer->dwarf ? dwarf_reader_memory(symbolizer->dwarf) : 0);
}
