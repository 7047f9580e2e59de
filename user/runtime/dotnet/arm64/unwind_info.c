/*
 * An .xdata record has one code for each instruction of the prologue, last first, and of each
 * epilogue, in order. .NET's compilers never use the packed form.
 */
#include "runtime/dotnet/unwind_info.h"

#include "unwind/code.h"

#define WORD 8LL
#define INSTRUCTION_BYTES 4
#define PACKED_MASK 3
#define SCOPE_OFFSET_MASK 0x3ffff
#define SCOPE_INDEX_SHIFT 22
#define NO_REGISTER 0

enum code {
	ALLOC_S = 0x00,
	SAVE_R19R20_X = 0x20,
	SAVE_FPLR = 0x40,
	SAVE_FPLR_X = 0x80,
	ALLOC_M = 0xc0,
	SAVE_REGP = 0xc8,
	SAVE_REGP_X = 0xcc,
	SAVE_REG = 0xd0,
	SAVE_REG_X = 0xd4,
	SAVE_LRPAIR = 0xd6,
	SAVE_FREGP = 0xd8,
	SAVE_FREGP_X = 0xda,
	SAVE_FREG = 0xdc,
	SAVE_FREG_X = 0xde,
	ALLOC_L = 0xe0,
	SET_FP,
	ADD_FP,
	NOP,
	END,
	END_CHAINED, /* the codes after it are for the prologue of an earlier fragment */
	SAVE_NEXT,
	SIGN_LINK = 0xfc,
};

struct header {
	uint32_t function_size, epilogues, code_bytes;
	bool has_one_epilogue; /* it ends the function, and `epilogues` is its first code */
};

/* What undoing one instruction does. */
struct step {
	unsigned int first, second; /* the registers that it stored */
	int64_t at;		    /* where it stored them, from the stack pointer */
	int64_t freed;
	uint8_t code;
};

static struct header read_header(struct cursor *in)
{
	uint32_t word = cursor_u32(in);
	struct header header = {(word & SCOPE_OFFSET_MASK) * INSTRUCTION_BYTES, word >> 22 & 31,
				(word >> 27) * 4, word >> 21 & 1};

	if (word >> 18 & 3)
		cursor_fail(in);
	if (!header.epilogues && !header.code_bytes) {
		word = cursor_u32(in);
		header.epilogues = word & 0xffff;
		header.code_bytes = (word >> 16 & 0xff) * 4;
	}
	return header;
}

static uint32_t scope_bytes(const struct header *header)
{
	return header->has_one_epilogue ? 0 : 4 * header->epilogues;
}

bool unwind_info_measure(const struct table_entry *entry, struct cursor head,
			 struct runtime_function *function)
{
	struct header header = read_header(&head);

	*function = (struct runtime_function){
		entry->words[0], entry->words[0] + header.function_size, entry->words[1],
		.info_size = head.at + scope_bytes(&header) + header.code_bytes};
	return !head.failed && !(function->info & PACKED_MASK) && function->begin < function->end &&
	       function->info_size <= UNWIND_INFO_BYTES_MAX;
}

/* For the codes of two bytes, which hold a register and an offset. */
static struct step wide_step(uint8_t code, unsigned int word)
{
	unsigned int number = FIRST_PRESERVED + (word >> 6 & 15);
	int64_t at = (word & 63) * WORD;

	switch (code) {
	case ALLOC_M ... SAVE_REGP - 1:
		return (struct step){.freed = (word & 0x7ff) * 16LL};
	case SAVE_REGP ... SAVE_REGP_X - 1:
		return (struct step){number, number + 1, .at = at};
	case SAVE_REGP_X ... SAVE_REG - 1:
		return (struct step){number, number + 1, .freed = at + WORD};
	case SAVE_REG ... SAVE_REG_X - 1:
		return (struct step){number, .at = at};
	case SAVE_REG_X ... SAVE_LRPAIR - 1:
		return (struct step){FIRST_PRESERVED + (word >> 5 & 15),
				     .freed = ((word & 31) + 1) * WORD};
	case SAVE_LRPAIR ... SAVE_FREGP - 1:
		return (struct step){FIRST_PRESERVED + 2 * (word >> 6 & 7), REGISTER_LINK,
				     .at = at};
	case SAVE_FREGP_X ... SAVE_FREG - 1:
		return (struct step){.freed = at + WORD};
	case SAVE_FREG_X:
		return (struct step){.freed = ((word & 31) + 1) * WORD};
	default:
		return (struct step){0};
	}
}

/* A code that cannot be read fails the cursor, and gives END. */
static struct step next_step(struct cursor *in)
{
	uint8_t code = cursor_u8(in);
	struct step step = {0};

	switch (code) {
	case ALLOC_S ... SAVE_R19R20_X - 1:
		step.freed = code * 16LL;
		break;
	case SAVE_R19R20_X ... SAVE_FPLR - 1:
		step = (struct step){19, 20, .freed = (code & 31) * WORD};
		break;
	case SAVE_FPLR ... SAVE_FPLR_X - 1:
		step = (struct step){REGISTER_FP, REGISTER_LINK, .at = (code & 63) * WORD};
		break;
	case SAVE_FPLR_X ... ALLOC_M - 1:
		step = (struct step){REGISTER_FP, REGISTER_LINK, .freed = ((code & 63) + 1) * WORD};
		break;
	case ALLOC_M ... SAVE_FREG_X:
		step = wide_step(code, code << 8 | cursor_u8(in));
		break;
	case ALLOC_L:
		step.freed = (__builtin_bswap32(cursor_uint(in, 3)) >> 8) * 16LL;
		break;
	case ADD_FP:
		step.at = cursor_u8(in) * WORD;
		break;
	case SET_FP:
	case NOP ... SAVE_NEXT:
	case SIGN_LINK:
		break;
	default:
		cursor_fail(in);
	}
	step.code = in->failed ? END : code;
	return step;
}

static bool is_end(const struct step *step)
{
	return step->code == END || step->code == END_CHAINED;
}

/* The instructions of the prologue or the epilogue whose codes begin here, less the return. */
static uint64_t count_steps(struct cursor codes)
{
	uint64_t count = 0;

	for (struct step step = next_step(&codes); !is_end(&step); step = next_step(&codes))
		count++;
	return count;
}

static void note_saved(struct unwind_row *row, unsigned int number, int64_t offset)
{
	if (number != NO_REGISTER && number <= REGISTER_LINK)
		row->columns[number] =
			(struct unwind_column){.recovery = RECOVER_AT_OFFSET, .offset = offset};
}

/* SAVE_NEXT stands for the pair of registers after the one that the next code stores. */
static void note_step(struct unwind_row *row, const struct step *step, int64_t sp,
		      unsigned int more_pairs)
{
	note_saved(row, step->first, sp + step->at);
	note_saved(row, step->second, sp + step->at + WORD);
	for (unsigned int i = 2; step->second && i < 2 + 2 * more_pairs; i++) {
		if (step->first + i < REGISTER_FP)
			note_saved(row, step->first + i, sp + step->at + i * WORD);
	}
}

static enum row_result undo(struct cursor codes, uint64_t skipped, struct unwind_row *row)
{
	unsigned int more_pairs = 0;
	int64_t sp = 0;

	*row = code_bare_row(false);
	for (struct step step = next_step(&codes); step.code != END; step = next_step(&codes)) {
		if (skipped) {
			skipped--;
		} else if (step.code == SAVE_NEXT) {
			more_pairs++;
		} else if (step.code == SET_FP || step.code == ADD_FP) {
			/* From here on, places count from the frame pointer. */
			for (unsigned int number = FIRST_PRESERVED; number <= REGISTER_LINK;
			     number++) {
				if (row->columns[number].recovery == RECOVER_AT_OFFSET)
					row->columns[number].offset -= sp + step.at;
			}
			row->cfa.base = REGISTER_FP;
			sp = -step.at;
		} else {
			note_step(row, &step, sp, more_pairs);
			more_pairs = 0;
			sp += step.freed;
		}
	}
	row->cfa.offset = sp;
	for (unsigned int number = FIRST_PRESERVED; number <= REGISTER_LINK; number++) {
		if (row->columns[number].recovery == RECOVER_AT_OFFSET)
			row->columns[number].offset -= sp;
	}
	return codes.failed ? ROW_NONE : ROW_FOUND;
}

enum row_result unwind_info_row(const struct managed_function *function, uint64_t pc,
				enum pc_kind kind, const struct stack_segment *code,
				struct unwind_row *row)
{
	struct cursor in = function->info;
	struct header header = read_header(&in);
	struct cursor scopes = cursor_slice(&in, scope_bytes(&header));
	struct cursor codes = cursor_slice(&in, header.code_bytes), epilogue = codes;
	uint64_t index = (pc - function->start) / INSTRUCTION_BYTES, start = UINT64_MAX;
	uint64_t prologue_steps = count_steps(codes);

	(void)code;
	if (index < prologue_steps)
		return undo(codes, prologue_steps - index, row);
	if (kind == PC_RETURN)
		return undo(codes, 0, row);
	if (header.has_one_epilogue) {
		cursor_seek(&epilogue, header.epilogues);
		start = header.function_size / INSTRUCTION_BYTES - count_steps(epilogue) - 1;
	}
	while (cursor_left(&scopes)) {
		uint32_t scope = cursor_u32(&scopes);

		if ((scope & SCOPE_OFFSET_MASK) <= index) {
			start = scope & SCOPE_OFFSET_MASK;
			cursor_seek(&epilogue, scope >> SCOPE_INDEX_SHIFT);
		}
	}
	if (index >= start && index - start <= count_steps(epilogue))
		return undo(epilogue, index - start, row);
	return undo(codes, 0, row);
}
