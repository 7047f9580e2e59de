/* Finds the frame of code that a JIT compiler made: in a file, or in a sample's copy of it. */
#include "unwind/generated.h"

#include "base/hash.h"
#include "base/util.h"
#include "unwind/code.h"
#include "unwind/x86_64/decode.h"

/* Ways tried through a function; instructions in each; words followed on either side of sp. */
#define ATTEMPTS 12
#define STEPS_MAX 400
#define WORDS_REACH 64

/* One way through the code. It notes where each value was at the start, as a column would say. */
struct trail {
	struct elf_file *file; /* NULL if the code is in `copy` */
	const struct stack_segment *copy;
	uint64_t address;
	bool has_branched; /* so another attempt may go another way */
	int64_t sp;	   /* from where it was */
	struct column registers[REGISTER_PC], words[2 * WORDS_REACH];
	struct column lost; /* stands for what is not followed */
};

enum finding {
	FOUND_NOTHING,
	FOUND_FRAME,
	FOUND_RETURN_ADDRESS, /* there is no frame, and it now lies at the stack pointer */
	FOUND_JUMP,	      /* the same, unless this is a switch and no tail call */
	FOUND_DISPATCH,	      /* such a jump through a field of an object, which no switch makes */
};

static struct column *lost(struct trail *trail)
{
	trail->lost = (struct column){.recovery = RECOVER_UNDEFINED};
	return &trail->lost;
}

static struct column *word_at(struct trail *trail, uint8_t base, int64_t offset)
{
	uint64_t at = trail->sp + offset + 8LL * WORDS_REACH;

	return base == RSP && at % 8 == 0 && at / 8 < ARRAY_SIZE(trail->words)
		       ? &trail->words[at / 8]
		       : lost(trail);
}

static struct column *in_register(struct trail *trail, uint8_t number)
{
	return number < REGISTER_PC ? &trail->registers[number] : lost(trail);
}

static void begin_trail(struct trail *trail, uint64_t address)
{
	*trail = (struct trail){.file = trail->file, .copy = trail->copy, .address = address};
	for (int number = 0; number < REGISTER_PC; number++)
		trail->registers[number] =
			(struct column){.recovery = RECOVER_REGISTER, .base = number};
	for (int64_t offset = 0; offset < 8LL * WORDS_REACH; offset += 8)
		*word_at(trail, RSP, offset) =
			(struct column){.recovery = RECOVER_AT_OFFSET, .offset = offset};
}

/* Both arguments are found before the copy, which matters when either is `lost`. */
static void move(struct column *to, const struct column *from)
{
	*to = *from;
}

static void move_values(struct trail *trail, const struct instruction *next)
{
	struct column *reg = in_register(trail, next->reg);

	if (next->effect == EFFECT_PUSH) {
		move(word_at(trail, RSP, -8),
		     next->reg == NO_REGISTER ? word_at(trail, next->base, next->value) : reg);
		trail->sp -= 8;
	} else if (next->effect == EFFECT_POP) {
		move(reg, word_at(trail, RSP, 0));
		trail->sp += 8;
	} else if (next->effect == EFFECT_STORE) {
		move(word_at(trail, next->base, next->value), reg);
	} else if (next->reg == RSP && (next->effect == EFFECT_LOAD ||
					(next->effect == EFFECT_SET && next->base != RSP))) {
		/* A return drops a varying number of arguments, with its address in a register. */
		for (size_t i = 0; i < ARRAY_SIZE(trail->words); i++)
			move(&trail->words[i], lost(trail));
	} else if (next->effect == EFFECT_LOAD) {
		move(reg, word_at(trail, next->base, next->value));
	} else if (next->effect == EFFECT_SET && next->reg == RSP) {
		trail->sp += next->value;
	} else if (next->effect == EFFECT_SET) {
		move(reg, in_register(trail, next->value ? NO_REGISTER : next->base));
	}
}

static bool ends_frame(const struct instruction *next)
{
	if (next->effect == EFFECT_SET)
		return next->reg == RSP && next->base == RBP;
	if (next->effect == EFFECT_LOAD)
		return next->reg == RBP && next->base == RBP;
	return next->effect == EFFECT_LEAVE || (next->effect == EFFECT_POP && next->reg == RBP);
}

/* The first attempt takes no branch. Others take some, to get out of loops and past calls. */
static enum finding follow(struct trail *trail, unsigned int attempt)
{
	for (unsigned int step = 0; step < STEPS_MAX; step++) {
		struct instruction next = trail->file
						  ? decode_instruction(trail->file, trail->address)
						  : decode_copied(trail->copy, trail->address);
		bool sets = next.effect == EFFECT_SET;

		if (ends_frame(&next))
			return FOUND_FRAME;
		if (sets && next.reg == RBP && next.base == RSP) {
			trail->sp += 8;
			return FOUND_RETURN_ADDRESS;
		}
		if (next.effect == EFFECT_RETURN || next.effect == EFFECT_RETURN_POPPING)
			return FOUND_RETURN_ADDRESS;
		if (next.effect == EFFECT_JUMP_COMPUTED)
			return next.base == NO_REGISTER ? FOUND_JUMP : FOUND_DISPATCH;
		if (next.effect == EFFECT_CALL || next.effect > EFFECT_JUMP)
			break;
		move_values(trail, &next);
		trail->address += next.size;
		trail->has_branched |= next.effect == EFFECT_BRANCH;
		if (next.effect == EFFECT_JUMP ||
		    (next.effect == EFFECT_BRANCH && attempt && hash_pair(attempt, step) % 2))
			trail->address = next.value;
	}
	return FOUND_NOTHING;
}

/*
 * Much code makes a frame only on its slow paths, and before a tail call it slips arguments under
 * its return address. What it goes on to do tells where that is now.
 */
static enum finding explore(struct trail *trail, uint64_t address, struct column *return_address)
{
	enum finding best = FOUND_NOTHING;

	for (unsigned int attempt = 0; attempt < ATTEMPTS; attempt++) {
		begin_trail(trail, address);

		enum finding finding = follow(trail, attempt);
		const struct column *top = word_at(trail, RSP, 0);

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
		if (!trail->has_branched)
			break;
	}
	return best;
}

/* The frame pointer is still the caller's, which is all that its own rule needs. */
static bool frameless_row(struct column return_address, struct unwind_row *row)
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
	struct trail trail = {.file = file};
	struct column return_address;
	struct unwind_row row;

	if (kind == PC_RETURN || explore(&trail, address, &return_address) <= FOUND_FRAME)
		return rule_copy(unwind_rule_frame_pointer());
	return frameless_row(return_address, &row) ? rule_from_row(&row)
						   : rule_ending(BD_CUT_NO_UNWIND_INFO);
}

enum frame_state generated_frame_state(const struct stack_segment *code, uint64_t pc,
				       struct unwind_row *row)
{
	struct trail trail = {.copy = code};
	struct column return_address;
	enum finding finding = explore(&trail, pc, &return_address);

	if (finding <= FOUND_FRAME)
		return finding == FOUND_FRAME ? FRAME_MADE : FRAME_NOT_SEEN;
	if (!frameless_row(return_address, row))
		return finding == FOUND_RETURN_ADDRESS ? FRAME_LOST : FRAME_NOT_SEEN;
	if (finding == FOUND_RETURN_ADDRESS)
		return FRAME_ABSENT;
	return finding == FOUND_DISPATCH ? FRAME_LIKELY_ABSENT : FRAME_PERHAPS_ABSENT;
}
