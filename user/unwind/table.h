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
};

/* `file` must outlive the table. A file without tables is no error. */
int unwind_table_create(struct elf_file *file, struct unwind_table **table);
void unwind_table_destroy(struct unwind_table *table);

/*
 * `address` is a link-time address. Missing or damaged tables still give a rule: one that falls
 * back, or that ends the walk with its cause. Fails only with -ENOMEM.
 */
int unwind_table_find(struct unwind_table *table, uint64_t address, enum pc_kind kind,
		      struct unwind_site *site);
