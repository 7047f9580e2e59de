/* Names for the vDSO's internal code. Many kernels export functions that are a single jump. */
#include "base/cursor.h"
#include "base/text.h"
#include "symbol/tables/function_table.h"

/* A vDSO exports about ten functions. */
#define FUNCTIONS_MAX 64
#define ENDBR64 0xfa1e0ff3
#define JUMP_NEAR 0xe9
#define JUMP_SHORT 0xeb

/* Where the function's first instruction jumps to, or 0. */
static uint64_t jump_target(struct elf_file *binary, const struct function_symbol *function)
{
	uint8_t bytes[9], opcode;
	struct cursor code = cursor_over(bytes, function->size);
	int64_t distance;

	if (function->size > sizeof(bytes) ||
	    elf_file_read_address(binary, function->start, bytes, function->size))
		return 0;
	if (cursor_u32(&code) != ENDBR64)
		code = cursor_over(bytes, function->size);
	opcode = cursor_u8(&code);
	if (opcode != JUMP_NEAR && opcode != JUMP_SHORT)
		return 0;
	distance = opcode == JUMP_NEAR ? (int32_t)cursor_u32(&code) : (int8_t)cursor_u8(&code);
	return code.failed ? 0 : function->start + code.at + distance;
}

const struct function_symbol *vdso_find_entry(const struct function_table *table,
					      struct cfi_section *eh_frame, uint64_t address)
{
	const struct function_symbol *entry = NULL;
	struct elf_file *binary = eh_frame->file;

	if (binary->header.e_machine != EM_X86_64 || table->functions.count > FUNCTIONS_MAX)
		return NULL;
	vec_for_each(function, &table->functions) {
		CLEANUP(fde_release) struct fde body = {0};

		if (!text_starts_with(function_table_name(table, function), "__vdso_") ||
		    cfi_section_find(eh_frame, address, &body) ||
		    jump_target(binary, function) != body.start)
			continue;
		if (entry)
			return NULL;
		entry = function;
	}
	return entry;
}
