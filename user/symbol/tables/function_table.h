/* The functions of a binary by address, merged from its symbol tables and its debug file's. */
#pragma once

#include "symbol/tables/packed_names.h"
#include "unwind/cfi_section.h"

struct function_symbol {
	union { /* in a finished table, read these by function_table_name() */
		const char *name;
		struct packed_name packed;
	};
	uint64_t start;
	uint32_t size;	 /* without `sized`: as far as it could reach */
	uint32_t parent; /* 1 + the index of the function that this one starts within, or 0 */
	bool sized;
	bool hidden;   /* an old version, kept for programs that were linked against it */
	bool complete; /* its table has local functions too, so the next one is its neighbour */
	uint8_t binding;
};

/* A zeroed table is empty. */
struct function_table {
	VEC(struct function_symbol) functions;
	VEC(struct function_symbol) aliases; /* the other names of those functions, by address */
	VEC(char *) string_tables;
	struct packed_names *packed; /* in a large table, it takes the place of those */
	size_t string_bytes;
	bool is_sorted;
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. -ENOENT if the file has no such table. */
int function_table_add(struct function_table *table, struct elf_file *file, uint32_t type);
/* After the last addition: sorts, and picks the best name among aliases. 0 or -ENOMEM. */
int function_table_finish(struct function_table *table);
void function_table_deinit(struct function_table *table);

/* It may end in a version, and lasts until the next call. */
const char *function_table_name(const struct function_table *table,
				const struct function_symbol *function);
/* The other names of a function that was found in the table. Returns their count. */
size_t function_table_aliases(const struct function_table *table,
			      const struct function_symbol *function,
			      const struct function_symbol **aliases);

/* NULL unless `address` certainly lies in the function. `eh_frame` is the binary's. */
const struct function_symbol *function_table_find(const struct function_table *table,
						  struct cfi_section *eh_frame, uint64_t address);
/* The one export of a vDSO that is no more than a jump to the code around `address`, or NULL. */
const struct function_symbol *vdso_find_entry(const struct function_table *table,
					      struct cfi_section *eh_frame, uint64_t address);

struct linker_names {
	const char *best; /* NULL if no symbol covers the address */
	const struct function_table *table;
	const struct function_symbol *aliases;
	size_t alias_count;
};

/*
 * The symbol to show for the function that debug information calls `described`. NULL if none is
 * known to be its own, so that the description itself must name it.
 */
const char *alias_for(const struct linker_names *names, const char *described);
