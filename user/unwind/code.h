/*
 * Reads machine code where unwind tables are missing or wrong. Each architecture implements this in
 * its own folder.
 */
#pragma once

#include "binary/elf_file.h"
#include "unwind/rule.h"

/* Where an instruction leads, apart from a call's callee. What it lacks, or hides, is 0. */
struct code_flow {
	uint64_t next, target;
	bool returns;
};

struct code_flow code_flow_at(struct elf_file *file, uint64_t address);

/* Whether a call ends at `address`, as it must at a return address. */
bool code_follows_call(struct elf_file *file, uint64_t address);
/* Whether that call takes its target from a register or from memory. */
bool code_follows_pointer_call(struct elf_file *file, uint64_t address);

/*
 * Recognizes the hand-written entry points and signal trampolines of C and fiber libraries, whose
 * tables are missing or misleading. `start` is where the function begins, if that is known, else
 * `address`.
 */
bool code_match_pattern(struct elf_file *file, uint64_t address, enum pc_kind kind,
			struct unwind_row *row, uint64_t *start);

/* The row of a function that has pushed nothing, or, with `ends`, of an entry point. */
struct unwind_row code_bare_row(bool ends);

/* Infers the row for code that no table covers. Returns false if the code is ambiguous. */
bool code_infer_row(struct elf_file *file, uint64_t address, enum pc_kind kind,
		    struct unwind_row *row);

/* True only if nothing from `start` to `end` moves the stack pointer. */
bool code_leaves_stack_alone(struct elf_file *file, uint64_t start, uint64_t end);

/*
 * Corrects a table's row for an instruction of the function from `start` to `end`, where compilers
 * or C libraries are known to leave something out.
 */
void code_correct_row(struct elf_file *file, uint64_t start, uint64_t end, uint64_t address,
		      enum pc_kind kind, struct unwind_row *row);
/* Whether that never changes one. */
extern const bool code_trusts_rows;

/* Whether an address lies in glibc's _start, to which old releases gave no tables. */
bool code_is_program_start(struct elf_file *file, uint64_t address);
