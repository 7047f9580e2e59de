/*
 * The function table that Go's runtime carries for its own tracebacks (pclntab), as Go 1.18 and
 * later lay it out. It survives stripping. It is read in place, through the file's cache, and every
 * call takes bounded time whatever the table says.
 */
#pragma once

#include "binary/elf_file.h"

/* The 64-bit fields are link-time addresses. */
struct go_table {
	struct elf_file *file;
	uint64_t text; /* what the functions' entries count from */
	uint64_t names, units, files, values, functions;
	uint64_t function_data; /* what inline trees count from; 0 if it was not found */
	uint32_t function_count;
	uint8_t instruction_size;
	bool has_start_lines; /* the layout of Go 1.20 and later */
};

enum go_flag {
	GO_FLAG_TOP_FRAME = 1 << 0, /* the outermost frame of its stack */
	GO_FLAG_SP_WRITE = 1 << 1,  /* it sets the stack pointer in a way that no table describes */
	GO_FLAG_ASSEMBLY = 1 << 2,
};

struct go_function {
	uint64_t entry, end; /* `end` is the next function's entry */
	uint8_t flags;	     /* enum go_flag bits */
	uint8_t id; /* the runtime's FuncID: 0 if ordinary. The others change between releases. */
	/* Offsets into the table, 0 where the function has none. */
	uint32_t name, frame_sizes, file_numbers, lines, inline_indexes;
	uint32_t unit;
	uint32_t inline_tree; /* UINT32_MAX if there is none */
};

/* One function at a pc. Its strings are offsets for go_table_name() and go_table_path(). */
struct go_frame {
	uint32_t name, path, line;
};

/* False unless `file` is a Go program with a usable table. `file` must outlive the table. */
bool go_table_init(struct go_table *table, struct elf_file *file);

bool go_table_function(const struct go_table *table, uint64_t pc, struct go_function *function);
/*
 * How far the stack pointer has moved since the function's entry: on x86-64, the offset of the
 * return address. False in padding, and in C code that Go's linker listed.
 */
bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
			 uint64_t pc, uint32_t *size);
/* The innermost inlined function first, `function` last. Returns the count; 0 if unknown. */
size_t go_table_frames(const struct go_table *table, const struct go_function *function,
		       uint64_t pc, struct go_frame *frames, size_t capacity);

/* These cut what does not fit, and return false for an empty or unreadable string. */
bool go_table_name(const struct go_table *table, uint32_t name, char *out, size_t capacity);
bool go_table_path(const struct go_table *table, uint32_t path, char *out, size_t capacity);

/* For go_locate.c: the function at an index, and whether `function_data` fits its inline tree. */
bool go_table_function_at(const struct go_table *table, uint32_t index,
			  struct go_function *function);
bool go_table_tree_is_valid(const struct go_table *table, const struct go_function *function);
