/* UNWIND_INFO lists the steps of the prologue, last first. It says nothing of epilogues. */
#include "runtime/dotnet/unwind_info.h"

#include "unwind/code.h"
#include "unwind/x86_64/decode.h"

#define WORD 8LL
#define VERSION_MASK 7
#define CHAINED 0x20
#define REX_W_MASK 0xf8
#define REX_W 0x48
#define EPILOGUE_STEPS_MAX 16

enum operation {
	PUSH_NONVOL,
	ALLOC_LARGE,
	ALLOC_SMALL,
	SET_FPREG,
	SAVE_NONVOL,
	SAVE_NONVOL_FAR,
	SAVE_XMM128 = 8,
	SAVE_XMM128_FAR,
	SET_FPREG_LARGE = 11, /* .NET's own addition */
};

/* From the processor's numbering to DWARF's. */
static const uint8_t registers[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
				    R8,	 R9,  R10, R11, R12, R13, R14, R15};

bool unwind_info_measure(const struct table_entry *entry, struct cursor head,
			 struct runtime_function *function)
{
	uint32_t header = cursor_u32(&head);

	*function = (struct runtime_function){entry->words[0], entry->words[1], entry->words[2],
					      .info_size = 4 + 2 * (header >> 16 & 0xff)};
	return !head.failed && function->begin < function->end;
}

/* Until finish(), a column's offset counts from the register that the CFA is based on. */
static void note_saved(struct unwind_row *row, unsigned int number, int64_t offset)
{
	if (preserved_slot(number) >= 0)
		row->columns[number] =
			(struct unwind_column){.recovery = RECOVER_AT_OFFSET, .offset = offset};
}

static enum row_result finish(struct unwind_row *row, int64_t return_address_at)
{
	row->cfa.offset = return_address_at + WORD;
	for (unsigned int number = 0; number < REGISTER_PC; number++) {
		if (row->columns[number].recovery == RECOVER_AT_OFFSET)
			row->columns[number].offset -= row->cfa.offset;
	}
	return ROW_FOUND;
}

/* Steps over the slots that follow an operation, and returns the bytes that it stands for. */
static int64_t operand(struct cursor *in, enum operation operation, unsigned int detail)
{
	switch (operation) {
	case PUSH_NONVOL:
	case SET_FPREG:
		return 0;
	case ALLOC_SMALL:
		return (detail + 1) * WORD;
	case ALLOC_LARGE:
		return detail ? cursor_u32(in) : cursor_u16(in) * WORD;
	case SAVE_NONVOL:
	case SAVE_XMM128:
		return cursor_u16(in) * WORD;
	case SAVE_NONVOL_FAR:
	case SAVE_XMM128_FAR:
		return cursor_u32(in);
	case SET_FPREG_LARGE:
		return cursor_u32(in) * 16LL;
	}
	cursor_fail(in);
	return 0;
}

/* Undoes the steps that have run by `offset`. */
static enum row_result undo_prologue(struct cursor in, uint64_t offset, struct unwind_row *row)
{
	uint32_t header = cursor_u32(&in);
	unsigned int frame_register = registers[header >> 24 & 15];
	int64_t sp = 0;

	if ((header & (VERSION_MASK | CHAINED)) != 1)
		return ROW_NONE;
	while (cursor_left(&in)) {
		unsigned int done_at = cursor_u8(&in), code = cursor_u8(&in);
		enum operation operation = code & 15;
		int64_t bytes = operand(&in, operation, code >> 4);

		if (done_at > offset)
			continue;
		if (operation == PUSH_NONVOL) {
			note_saved(row, registers[code >> 4], sp);
			sp += WORD;
		} else if (operation == ALLOC_SMALL || operation == ALLOC_LARGE) {
			sp += bytes;
		} else if (operation == SAVE_NONVOL || operation == SAVE_NONVOL_FAR) {
			note_saved(row, registers[code >> 4], sp + bytes);
		} else if (operation == SET_FPREG || operation == SET_FPREG_LARGE) {
			if (frame_register != RBP || sp)
				return ROW_NONE;
			row->cfa.base = RBP;
			sp = operation == SET_FPREG ? (header >> 28) * -16LL : -bytes;
		}
	}
	return in.failed ? ROW_NONE : finish(row, sp);
}

/* The compiler gives an indirect tail call a REX.W prefix, and the jump of a switch none. */
static bool leaves(const struct managed_function *function, const struct stack_segment *code,
		   uint64_t pc, const struct x86_instruction *next)
{
	if (next->effect == EFFECT_JUMP)
		return (uint64_t)next->value <= function->method_start ||
		       (uint64_t)next->value >= function->method_end;
	if (next->effect == EFFECT_JUMP_COMPUTED)
		return (code->bytes[pc - code->address] & REX_W_MASK) == REX_W;
	return next->effect == EFFECT_RETURN || next->effect == EFFECT_JUMP_SLOT;
}

/*
 * An epilogue frees the frame, pops registers and leaves. Up to the first pop the prologue's row
 * still holds, and nothing else pops.
 */
static enum row_result finish_epilogue(const struct managed_function *function, uint64_t pc,
				       const struct stack_segment *code, struct unwind_row *row)
{
	int64_t sp = 0;

	for (int step = 0; step < EPILOGUE_STEPS_MAX; step++) {
		struct x86_instruction next = decode_copied(code, pc);

		if (leaves(function, code, pc, &next))
			return finish(row, sp);
		if (next.effect == EFFECT_POP) {
			note_saved(row, next.reg, sp);
			sp += WORD;
		} else if (step && next.effect == EFFECT_SET && next.reg == RSP &&
			   next.base == RSP) {
			sp += next.value;
		} else {
			break;
		}
		pc += next.size;
	}
	return ROW_NONE;
}

enum row_result unwind_info_row(const struct managed_function *function, uint64_t pc,
				enum pc_kind kind, const struct stack_segment *code,
				struct unwind_row *row)
{
	struct cursor header = function->info;
	uint64_t offset = pc - function->start, prologue_size = cursor_u16(&header) >> 8;

	*row = code_bare_row(false);
	if (kind == PC_RETURN || offset < prologue_size)
		return undo_prologue(function->info, offset, row);
	if (pc - code->address >= code->size)
		return undo_prologue(function->info, offset, row) ? ROW_UNLESS_LEAVING : ROW_NONE;

	struct x86_instruction next = decode_copied(code, pc);

	if (next.effect == EFFECT_POP || leaves(function, code, pc, &next))
		return finish_epilogue(function, pc, code, row);
	return undo_prologue(function->info, offset, row);
}
