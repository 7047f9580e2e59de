#include "unwind/table.h"

#include <dwarf.h>

#include "unwind/cfi_section.h"
#include "unwind/code.h"
#include "unwind/go.h"

/* A runtime's embedded code is over a megabyte. Hand-written assembly is far smaller. */
#define EMBEDDED_BYTES_MIN (256 * KIB)
#define EMBEDDED_ALIGNMENT 32

struct unwind_table {
	struct elf_file *file;
	struct cfi_section eh_frame, debug_frame;
	struct go_table go;		 /* empty unless it is a Go program */
	embedded_code_fn *embedded_code; /* NULL once it has been asked */
	unwind_rule_fn *embedded_rule;
};

int unwind_table_create(struct elf_file *file, embedded_code_fn *embedded_code,
			struct unwind_table **table)
{
	struct unwind_table *created = calloc(1, sizeof(*created));

	if (!created)
		return -ENOMEM;
	created->file = file;
	created->embedded_code = embedded_code;
	cfi_section_init(&created->eh_frame, file, false);
	cfi_section_init(&created->debug_frame, file, true);
	go_table_init(&created->go, file);
	*table = created;
	return 0;
}

void unwind_table_destroy(struct unwind_table *table)
{
	if (!table)
		return;
	cfi_section_deinit(&table->eh_frame);
	cfi_section_deinit(&table->debug_frame);
	free(table);
}

/* A return address just past its function may be the start of a code pattern. */
static bool rules_out_pattern(const struct fde *fde, uint64_t address)
{
	return address - fde->start < fde->size && fde->size > PATTERN_FUNCTION_MAX;
}

/* Whether a row may stand for an address that was pushed by something other than a call. */
static bool needs_no_call(const struct unwind_row *row)
{
	return (row->flags & RULE_SIGNAL) ||
	       row->columns[row->return_column].recovery == RECOVER_UNDEFINED;
}

/*
 * An FDE without instructions says that the function pushes nothing. Some assembly, such as
 * glibc's multiplication of long numbers, has one only because its author wrote no rules.
 */
static void correct_empty_fde(struct elf_file *file, const struct fde *fde, uint64_t address,
			      enum pc_kind kind, struct unwind_row *row)
{
	struct cursor program = fde->program;
	struct unwind_row inferred;

	while (cursor_left(&program)) {
		if (cursor_u8(&program) != DW_CFA_nop)
			return;
	}
	if (needs_no_call(row) || code_leaves_stack_alone(file, fde->start, fde->start + fde->size))
		return;
	row->start = row->end = 0;
	if (code_infer_row(file, address, kind, &inferred) &&
	    (inferred.cfa.base != row->cfa.base || inferred.cfa.offset != row->cfa.offset))
		*row = inferred;
}

static bool starts_function(struct unwind_table *table, uint64_t address)
{
	CLEANUP(fde_release) struct fde fde = {0};

	return !cfi_section_find(&table->eh_frame, address, &fde) && fde.start == address;
}

static bool is_embedded_code(struct unwind_table *table, uint64_t address)
{
	CLEANUP(fde_release) struct fde before = {0};

	if (cfi_section_find(&table->eh_frame, address, &before) != -ENOENT ||
	    before.next - (before.start + before.size) < EMBEDDED_BYTES_MIN)
		return false;
	if (table->embedded_code)
		table->embedded_rule = TAKE(table->embedded_code)(table->file);
	return table->embedded_rule;
}

static struct unwind_rule *find_rule(struct unwind_table *table, uint64_t address,
				     enum pc_kind kind, struct unwind_site *site)
{
	CLEANUP(fde_release) struct fde fde = {0};
	struct unwind_row row;
	uint64_t start;
	int err = cfi_section_find(&table->eh_frame, site->address, &fde);

	if ((err || !rules_out_pattern(&fde, address)) &&
	    code_match_pattern(table->file, address, kind, &row, &start)) {
		/* No call pushed the address of a trampoline, so the byte before is not its own. */
		if (start == address && !code_follows_call(table->file, address))
			site->address = address;
		site->function_start = MIN(start, site->address);
		return rule_from_row(&row);
	}
	if (go_find_rule(&table->go, address, kind, site))
		return site->rule;
	if (err == -ENOENT) {
		fde_release(&fde);
		err = cfi_section_find(&table->debug_frame, site->address, &fde);
	}
	if (err == -ENOMEM)
		return NULL;
	if (!err && !cfi_program_row(&fde, site->address, &row))
		err = -ENOEXEC;
	if (kind == PC_RETURN && (err || !needs_no_call(&row)) &&
	    !code_follows_call(table->file, address)) {
		/* V8 has a frame that it has deoptimized return to the start of a builtin. */
		if (address % EMBEDDED_ALIGNMENT || !is_embedded_code(table, address))
			return rule_for_false_caller(starts_function(table, address));
		site->address = site->function_start = address;
		return table->embedded_rule(table->file, address, kind);
	}
	if (err == -ENOENT && code_is_program_start(table->file, site->address)) {
		site->function_start = table->file->header.e_entry;
		row = code_bare_row(true);
		return rule_from_row(&row);
	}
	if (err == -ENOENT && is_embedded_code(table, site->address))
		return table->embedded_rule(table->file, address, kind);
	if (err && code_infer_row(table->file, address, kind, &row))
		return rule_from_row(&row);
	if (err)
		return rule_ending(err == -ENOENT ? BD_CUT_NO_UNWIND_INFO : BD_CUT_BAD_UNWIND_INFO);
	site->function_start = fde.start;
	correct_empty_fde(table->file, &fde, address, kind, &row);
	if (!needs_no_call(&row))
		code_correct_row(table->file, fde.start, fde.start + fde.size, address, kind, &row);
	if (kind == PC_INTERRUPTED && code_trusts_rows && rules_out_pattern(&fde, address) &&
	    !table->go.function_count && address >= row.start && address < row.end) {
		site->row_start = row.start;
		site->row_end = row.end;
	}
	return rule_from_row(&row);
}

int unwind_table_find(struct unwind_table *table, uint64_t address, enum pc_kind kind,
		      struct unwind_site *site)
{
	const GElf_Ehdr *header = &table->file->header;

	site->address = site->function_start = address - (kind == PC_RETURN);
	site->row_start = site->row_end = 0;
	if (header->e_machine != MACHINE_ELF || header->e_ident[EI_CLASS] != ELFCLASS64)
		site->rule = rule_ending(BD_CUT_FOREIGN_ABI);
	else
		site->rule = find_rule(table, address, kind, site);
	if (!site->rule)
		return -ENOMEM;
	if (kind == PC_RETURN && site->rule->kind != RULE_END &&
	    code_follows_pointer_call(table->file, address))
		site->rule->flags |= RULE_CALLS_POINTER;
	return 0;
}
