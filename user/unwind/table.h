/*
 * The unwind rules of one file, worked out address by address as they are asked for. Calls may
 * block on the file; one thread uses a table at a time.
 */
#pragma once

#include "binary/elf_file.h"
#include "unwind/unwind.h"

struct unwind_table;

/* What is known of the code at one address. */
struct unwind_site {
	uint64_t address;	  /* to name the frame by: for a caller, inside its call */
	uint64_t function_start;  /* `address`, if unknown */
	struct unwind_rule *rule; /* one allocation that outlives the table; the caller frees it */
	/* Every instruction in this span, which may be empty, has that rule and that function. */
	uint64_t row_start, row_end;
};

/* Returns a rule that the caller frees, or NULL without memory. */
typedef struct unwind_rule *unwind_rule_fn(struct elf_file *file, uint64_t address,
					   enum pc_kind kind);
/*
 * A runtime's compiler may have made a large block of a file's code, which then has no tables. This
 * is asked once about a file with such a block, and returns how to find its rules, or NULL.
 */
typedef unwind_rule_fn *embedded_code_fn(struct elf_file *file);

/* `file` must outlive the table, and need not have any tables. `embedded_code` may be NULL. */
int unwind_table_create(struct elf_file *file, embedded_code_fn *embedded_code,
			struct unwind_table **table);
void unwind_table_destroy(struct unwind_table *table);

/*
 * `address` is a link-time address. Missing or damaged tables still give a rule: one that falls
 * back, or that ends the walk with its cause. Fails only with -ENOMEM.
 */
int unwind_table_find(struct unwind_table *table, uint64_t address, enum pc_kind kind,
		      struct unwind_site *site);
