/*
 * V8's builtins: code that its own compiler made, embedded in Node's program or library as one
 * block with no unwind tables. It keeps frame pointers, but not the C calling convention, on which
 * code_infer_row() leans.
 */
#pragma once

#include "unwind/cfi_section.h"
#include "unwind/rule.h"

/* A zeroed one has not looked at its file yet. */
struct v8_builtins {
	bool searched, file_has_v8;
};

/* For an address that no table covers. */
bool v8_is_builtin(struct v8_builtins *builtins, struct cfi_section *eh_frame, uint64_t address);
/* Each architecture implements this. NULL for want of memory. */
struct unwind_rule *v8_builtin_rule(struct elf_file *file, uint64_t address, enum pc_kind kind);
