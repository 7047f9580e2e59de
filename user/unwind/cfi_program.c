/* Runs the instructions of a CIE and an FDE, which build the row for each address in turn. */
#include "unwind/cfi_section.h"

#include <dwarf.h>

#define EXPRESSION_SIZE_MAX 256
#define REMEMBERED_MAX 16
#define NEGATE_RA_STATE_WITH_PC 0x2c

/* Anything malformed fails `in`. */
struct program {
	const struct fde *fde;
	struct cursor in;
	uint64_t location;
	uint64_t reached; /* the highest location at which an instruction was run */
	struct unwind_row *row;
	struct unwind_row initial;
	size_t remembered_count;
	struct unwind_row remembered[REMEMBERED_MAX];
};

static int64_t read_factored(struct program *program, bool is_signed)
{
	return (int64_t)(cursor_leb128(&program->in, is_signed) * program->fde->cie.data_alignment);
}

/* A register that samples do not hold gives a base that fails only if it is ever needed. */
static uint8_t read_base(struct program *program)
{
	uint64_t number = cursor_uleb(&program->in);

	return MIN(number, REGISTER_COUNT);
}

static struct unwind_column read_expression(struct program *program, enum recovery recovery)
{
	struct cursor code = cursor_slice(&program->in, cursor_uleb(&program->in));

	if (code.size > EXPRESSION_SIZE_MAX)
		cursor_fail(&program->in);
	return (struct unwind_column){
		.recovery = recovery, .code = code.data, .code_size = code.size};
}

static struct unwind_column offset_column(enum recovery recovery, int64_t offset)
{
	return (struct unwind_column){.recovery = recovery, .offset = offset};
}

/* The column that an instruction gives to the register `number`. */
static struct unwind_column read_column(struct program *program, uint8_t operation, uint64_t number)
{
	switch (operation) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return offset_column(
			RECOVER_AT_OFFSET,
			read_factored(program, operation == DW_CFA_offset_extended_sf));
	case DW_CFA_GNU_negative_offset_extended:
		return offset_column(RECOVER_AT_OFFSET, -(uint64_t)read_factored(program, false));
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return offset_column(RECOVER_OFFSET,
				     read_factored(program, operation == DW_CFA_val_offset_sf));
	case DW_CFA_restore_extended:
		return program->initial.columns[number < REGISTER_COUNT ? number : 0];
	case DW_CFA_undefined:
		return (struct unwind_column){.recovery = RECOVER_UNDEFINED};
	case DW_CFA_same_value:
		if (number >= REGISTER_COUNT || number == REGISTER_SP ||
		    preserved_slot(number) >= 0)
			return (struct unwind_column){.recovery = RECOVER_DEFAULT};
		return (struct unwind_column){.recovery = RECOVER_REGISTER, .base = number};
	case DW_CFA_register:
		return (struct unwind_column){.recovery = RECOVER_REGISTER,
					      .base = read_base(program)};
	case DW_CFA_expression:
		return read_expression(program, RECOVER_AT_EXPRESSION);
	case DW_CFA_val_expression:
		return read_expression(program, RECOVER_EXPRESSION);
	}
	cursor_fail(&program->in);
	return (struct unwind_column){0};
}

static void set_column(struct program *program, uint8_t operation, uint64_t number)
{
	struct unwind_column column = read_column(program, operation, number);

	if (number < REGISTER_COUNT)
		program->row->columns[number] = column;
}

/* Hand-written tables end a CFA expression by naming only a register, and expect the old offset. */
static void set_cfa(struct program *program, uint8_t operation)
{
	struct unwind_column *cfa = &program->row->cfa, expression;

	if (operation == DW_CFA_def_cfa_expression) {
		expression = read_expression(program, RECOVER_EXPRESSION);
		expression.offset = cfa->offset;
		*cfa = expression;
		return;
	}
	if (operation != DW_CFA_def_cfa_offset && operation != DW_CFA_def_cfa_offset_sf)
		*cfa = (struct unwind_column){.recovery = RECOVER_REGISTER,
					      .base = read_base(program),
					      .offset = cfa->offset};
	if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
		cfa->offset = (int64_t)cursor_uleb(&program->in);
	else if (operation != DW_CFA_def_cfa_register)
		cfa->offset = read_factored(program, true);
}

static void remember(struct program *program)
{
	if (program->remembered_count < REMEMBERED_MAX)
		program->remembered[program->remembered_count++] = *program->row;
	else
		cursor_fail(&program->in);
}

static void recall(struct program *program)
{
	if (program->remembered_count)
		*program->row = program->remembered[--program->remembered_count];
	else
		cursor_fail(&program->in);
}

static void advance(struct program *program, uint64_t units)
{
	program->location += units * program->fde->cie.code_alignment;
}

static void execute(struct program *program, uint8_t operation)
{
	struct cursor *in = &program->in;

	switch (operation) {
	case DW_CFA_advance_loc ... DW_CFA_advance_loc + 0x3f:
		return advance(program, operation & 0x3f);
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		return advance(program, cursor_uint(in, 1U << (operation - DW_CFA_advance_loc1)));
	case DW_CFA_set_loc:
		program->location = cfi_read_pointer(in, program->fde->cie.pointer_encoding,
						     program->fde->program_address);
		return;
	case DW_CFA_offset ... DW_CFA_offset + 0x3f:
		return set_column(program, DW_CFA_offset_extended, operation & 0x3f);
	case DW_CFA_restore ... DW_CFA_restore + 0x3f:
		return set_column(program, DW_CFA_restore_extended, operation & 0x3f);
	case DW_CFA_def_cfa ... DW_CFA_def_cfa_expression:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_offset_sf:
		return set_cfa(program, operation);
	case DW_CFA_remember_state:
		return remember(program);
	case DW_CFA_restore_state:
		return recall(program);
	case DW_CFA_GNU_args_size:
		return (void)cursor_uleb(in);
#ifdef BD_ARM64
	/* Whether the return address is signed: code_address() need not know. */
	case DW_CFA_AARCH64_negate_ra_state:
	case NEGATE_RA_STATE_WITH_PC:
#endif
	case DW_CFA_nop:
		return;
	default:
		return set_column(program, operation, cursor_uleb(in));
	}
}

static bool run(struct program *program, struct cursor in, uint64_t address)
{
	program->in = in;
	while (cursor_left(&program->in) && program->location <= address) {
		program->reached = MAX(program->reached, program->location);
		execute(program, cursor_u8(&program->in));
	}
	return !program->in.failed;
}

bool cfi_program_row(const struct fde *fde, uint64_t address, struct unwind_row *row)
{
	struct program program;

	/* An initializer would also clear the remembered rows, which are kilobytes. */
	program.fde = fde;
	program.location = program.reached = fde->start;
	program.row = row;
	program.remembered_count = 0;
	program.initial = (struct unwind_row){0};
	*row = (struct unwind_row){.return_column = fde->cie.return_column,
				   .flags = fde->cie.is_signal_frame ? RULE_SIGNAL : 0};
	if (fde->cie.return_column >= REGISTER_COUNT || !run(&program, fde->cie.program, address))
		return false;
	program.initial = *row;
	if (!run(&program, fde->program, address))
		return false;
	row->start = program.reached;
	row->end = MIN(fde->start + fde->size, fde->next);
	if (program.location > address)
		row->end = MIN(row->end, program.location);
	return true;
}
