/*
 * The unwind information that .NET's compilers write for each function, which is in Windows's
 * format on Linux too. A method is one function, followed by one for each exception handler. Each
 * architecture implements this in its own folder. All of it may be crafted.
 */
#pragma once

#include "base/cursor.h"
#include "unwind/rule.h"

/* A table's entry begins with the function's RVA, and ends with that of its information. */
#ifdef BD_ARM64
#define RUNTIME_FUNCTION_WORDS 2
#define READY_TO_RUN_MACHINE (0xaa64 ^ 0x7b79)
#else
#define RUNTIME_FUNCTION_WORDS 3
#define READY_TO_RUN_MACHINE (0x8664 ^ 0x7b79)
#endif
#define UNWIND_INFO_HEAD_BYTES 8
#define UNWIND_INFO_BYTES_MAX 8192

struct table_entry {
	uint32_t words[RUNTIME_FUNCTION_WORDS];
};

struct runtime_function {
	uint32_t begin, end;
	uint32_t info, info_size;
};

/* One function, where it lies in a process. */
struct managed_function {
	uint64_t start, end;
	uint64_t method_start, method_end;
	struct cursor info;
};

static inline uint32_t table_entry_info(const struct table_entry *entry)
{
	return entry->words[RUNTIME_FUNCTION_WORDS - 1];
}

/* `head` is the start of the entry's information. False if either is malformed. */
bool unwind_info_measure(const struct table_entry *entry, struct cursor head,
			 struct runtime_function *function);

enum row_result {
	ROW_NONE,
	ROW_FOUND,
	/* The row holds unless this is an epilogue, which only the instructions could tell. */
	ROW_UNLESS_LEAVING,
};

/* `code` is a copy of the instructions at an interrupted `pc`, and may be empty. */
enum row_result unwind_info_row(const struct managed_function *function, uint64_t pc,
				enum pc_kind kind, const struct stack_segment *code,
				struct unwind_row *row);
