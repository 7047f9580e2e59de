/* Finds the frame of code that a JIT compiler made: in a file, or in a sample's copy of it. */
#include "unwind/generated.h"

#include "base/hash.h"
#include "unwind/code.h"
#include "unwind/x86_64/decode.h"

/* The paths tried through a function, the instructions in each, and the words tracked around sp. */
#define ATTEMPTS 12
#define STEPS_MAX 400
#define WORDS_REACH 64

/*
 * One path through the code. For each register and stack word it notes where the present value was
 * at the start of the path.
 */
struct value_trace {
	struct elf_file *file; /* NULL if the code is in `copy` */
	const struct stack_segment *copy;
	uint64_t address;
	bool has_branched; /* so another attempt may go another way */
	int64_t sp;	   /* from where it was */
	struct unwind_column registers[REGISTER_PC], words[2 * WORDS_REACH];
	struct unwind_column lost; /* stands for what is not followed */
};

enum path_end {
	FOUND_NOTHING,
	FOUND_FRAME,
	FOUND_RETURN_ADDRESS, /* there is no frame, and it now lies at the stack pointer */
	FOUND_JUMP,	      /* the same, unless this is a switch and no tail call */
	FOUND_DISPATCH,	      /* such a jump through a field of an object, which no switch makes */
};

static struct unwind_column *lost(struct value_trace *trace)
{
	trace->lost = (struct unwind_column){.recovery = RECOVER_UNDEFINED};
	return &trace->lost;
}

static struct unwind_column *word_at(struct value_trace *trace, uint8_t base, int64_t offset)
{
	uint64_t at = trace->sp + offset + 8LL * WORDS_REACH;

	return base == RSP && at % 8 == 0 && at / 8 < ARRAY_SIZE(trace->words)
		       ? &trace->words[at / 8]
		       : lost(trace);
}

static struct unwind_column *in_register(struct value_trace *trace, uint8_t number)
{
	return number < REGISTER_PC ? &trace->registers[number] : lost(trace);
}

static void begin_trace(struct value_trace *trace, uint64_t address)
{
	*trace = (struct value_trace){.file = trace->file, .copy = trace->copy, .address = address};
	for (int number = 0; number < REGISTER_PC; number++)
		trace->registers[number] =
			(struct unwind_column){.recovery = RECOVER_REGISTER, .base = number};
	for (int64_t offset = 0; offset < 8LL * WORDS_REACH; offset += 8)
		*word_at(trace, RSP, offset) =
			(struct unwind_column){.recovery = RECOVER_AT_OFFSET, .offset = offset};
}

/* Both arguments are found before the copy, which matters when either is `lost`. */
static void move(struct unwind_column *to, const struct unwind_column *from)
{
	*to = *from;
}

static void move_values(struct value_trace *trace, const struct x86_instruction *next)
{
	struct unwind_column *reg = in_register(trace, next->reg);

	if (next->effect == EFFECT_PUSH) {
		move(word_at(trace, RSP, -8),
		     next->reg == NO_REGISTER ? word_at(trace, next->base, next->value) : reg);
		trace->sp -= 8;
	} else if (next->effect == EFFECT_POP) {
		move(reg, word_at(trace, RSP, 0));
		trace->sp += 8;
	} else if (next->effect == EFFECT_STORE) {
		move(word_at(trace, next->base, next->value), reg);
	} else if (next->reg == RSP && (next->effect == EFFECT_LOAD ||
					(next->effect == EFFECT_SET && next->base != RSP))) {
		/* A return drops a varying number of arguments, with its address in a register. */
		for (size_t i = 0; i < ARRAY_SIZE(trace->words); i++)
			move(&trace->words[i], lost(trace));
	} else if (next->effect == EFFECT_LOAD) {
		move(reg, word_at(trace, next->base, next->value));
	} else if (next->effect == EFFECT_SET && next->reg == RSP) {
		trace->sp += next->value;
	} else if (next->effect == EFFECT_SET) {
		move(reg, in_register(trace, next->value ? NO_REGISTER : next->base));
	}
}

static bool ends_frame(const struct x86_instruction *next)
{
	if (next->effect == EFFECT_SET)
		return next->reg == RSP && next->base == RBP;
	if (next->effect == EFFECT_LOAD)
		return next->reg == RBP && next->base == RBP;
	return next->effect == EFFECT_LEAVE || (next->effect == EFFECT_POP && next->reg == RBP);
}

/* The first attempt takes no branch. Others take some, to get out of loops and past calls. */
static enum path_end follow(struct value_trace *trace, unsigned int attempt)
{
	for (unsigned int step = 0; step < STEPS_MAX; step++) {
		struct x86_instruction next =
			trace->file ? decode_instruction(trace->file, trace->address)
				    : decode_copied(trace->copy, trace->address);
		bool sets = next.effect == EFFECT_SET;

		if (ends_frame(&next))
			return FOUND_FRAME;
		if (sets && next.reg == RBP && next.base == RSP) {
			trace->sp += 8;
			return FOUND_RETURN_ADDRESS;
		}
		if (next.effect == EFFECT_RETURN || next.effect == EFFECT_RETURN_POPPING)
			return FOUND_RETURN_ADDRESS;
		if (next.effect == EFFECT_JUMP_COMPUTED)
			return next.base == NO_REGISTER ? FOUND_JUMP : FOUND_DISPATCH;
		if (next.effect == EFFECT_CALL || next.effect > EFFECT_JUMP)
			break;
		move_values(trace, &next);
		trace->address += next.size;
		trace->has_branched |= next.effect == EFFECT_BRANCH;
		if (next.effect == EFFECT_JUMP ||
		    (next.effect == EFFECT_BRANCH && attempt && hash_pair(attempt, step) % 2))
			trace->address = next.value;
	}
	return FOUND_NOTHING;
}

/*
 * Follows the code forward to find where the return address is now. Much code makes a frame only on
 * its slow paths, and before a tail call it pushes arguments under its return address.
 */
static enum path_end explore(struct value_trace *trace, uint64_t address,
			     struct unwind_column *return_address)
{
	enum path_end best = FOUND_NOTHING;

	for (unsigned int attempt = 0; attempt < ATTEMPTS; attempt++) {
		begin_trace(trace, address);

		enum path_end finding = follow(trace, attempt);
		const struct unwind_column *top = word_at(trace, RSP, 0);

		if (finding == FOUND_FRAME)
			return finding;
		if (finding == FOUND_RETURN_ADDRESS && top->recovery != RECOVER_UNDEFINED) {
			*return_address = *top;
			return finding;
		}
		if (finding != FOUND_NOTHING && best == FOUND_NOTHING) {
			*return_address = *top;
			best = finding;
		}
		if (!trace->has_branched)
			break;
	}
	return best;
}

/* The frame pointer is still the caller's, which is all that its own rule needs. */
static bool frameless_row(struct unwind_column return_address, struct unwind_row *row)
{
	*row = code_bare_row(false);
	row->flags = RULE_INFERRED | RULE_GENERATED;
	if (return_address.recovery == RECOVER_AT_OFFSET) {
		row->cfa.offset += return_address.offset;
		return true;
	}
	row->cfa.offset = 0;
	row->columns[REGISTER_PC] = return_address;
	return return_address.recovery == RECOVER_REGISTER;
}

struct unwind_rule *generated_rule_in_file(struct elf_file *file, uint64_t address,
					   enum pc_kind kind)
{
	struct value_trace trace = {.file = file};
	struct unwind_column return_address;
	struct unwind_row row;

	if (kind == PC_RETURN || explore(&trace, address, &return_address) <= FOUND_FRAME)
		return rule_copy(&frame_pointer_rule);
	return frameless_row(return_address, &row) ? rule_from_row(&row)
						   : rule_ending(BD_CUT_NO_UNWIND_INFO);
}

enum frame_state generated_frame_state(const struct stack_segment *code, uint64_t pc,
				       struct unwind_row *row)
{
	struct value_trace trace = {.copy = code};
	struct unwind_column return_address;
	enum path_end finding = explore(&trace, pc, &return_address);

	if (finding <= FOUND_FRAME)
		return finding == FOUND_FRAME ? FRAME_MADE : FRAME_NOT_SEEN;
	if (!frameless_row(return_address, row))
		return finding == FOUND_RETURN_ADDRESS ? FRAME_LOST : FRAME_NOT_SEEN;
	if (finding == FOUND_RETURN_ADDRESS)
		return FRAME_ABSENT;
	return finding == FOUND_DISPATCH ? FRAME_LIKELY_ABSENT : FRAME_PERHAPS_ABSENT;
}
