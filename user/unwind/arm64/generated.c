#include "unwind/generated.h"

#include "base/hash.h"
#include "unwind/arm64/path.h"
#include "unwind/code.h"

#define STEPS_MAX 64
/* stp and ldp of x29 and x30, in any mode of addressing. */
#define PAIR_MASK 0xfe407c1f
#define STORES_RECORD 0xa800781d
#define LOADS_RECORD 0xa840781d
/* add x29,sp,#any */
#define SETS_FP_MASK 0xffc003ff
#define SETS_FP 0x910003fd
#define RESETS_SP 0x910003bf /* mov sp,x29 */
/* A jump through a register is a switch, and no tail call, if it comes this soon after an adr. */
#define TAKES_ADDRESS_MASK 0x9f000000
#define TAKES_ADDRESS 0x10000000
#define SWITCH_INSTRUCTIONS 4
/* The paths tried through a function in a file, and the instructions in each. */
#define ATTEMPTS 12
#define PATH_STEPS_MAX 400

/* Until a function has pointed x29 at its frame record, its caller is in the link register. */
enum frame_state generated_frame_state(const struct stack_segment *code, uint64_t pc,
				       struct unwind_row *row)
{
	*row = code_bare_row(false);
	row->flags = RULE_INFERRED | RULE_GENERATED;
	for (int step = 0; step < STEPS_MAX; step++) {
		uint64_t at = pc - code->address;
		uint32_t word;

		if (at >= code->size || code->size - at < sizeof(word))
			break;
		memcpy(&word, code->bytes + at, sizeof(word));

		struct arm64_instruction next = instruction_of(word, pc);

		if ((word & PAIR_MASK) == LOADS_RECORD)
			return FRAME_MADE;
		if ((word & PAIR_MASK) == STORES_RECORD || (word & SETS_FP_MASK) == SETS_FP ||
		    (next.flow == FLOW_RETURN && next.reg == REGISTER_LINK))
			return FRAME_ABSENT;
		if (next.flow != FLOW_NEXT && next.flow != FLOW_BRANCH && next.flow != FLOW_JUMP)
			break;
		pc = next.flow == FLOW_JUMP ? next.target : pc + INSTRUCTION_BYTES;
	}
	return FRAME_NOT_SEEN;
}

enum path_end {
	FOUND_NOTHING,
	FOUND_FRAME,
	FOUND_RETURN_ADDRESS, /* there is no frame, and the link register now has it */
};

/* The first attempt takes no branch. Others take some, to get out of loops and past calls. */
static enum path_end follow(struct elf_file *file, struct arm64_path *path, unsigned int attempt)
{
	unsigned int since_address = SWITCH_INSTRUCTIONS;

	for (unsigned int step = 0; step < PATH_STEPS_MAX && !path->overflowed; step++) {
		struct arm64_instruction next = instruction_at(file, path->address);
		struct symbolic fp = path->registers[REGISTER_FP];

		if (next.word == RESETS_SP || fp.origin == ORIGIN_MEMORY)
			return FOUND_FRAME;
		if (next.flow == FLOW_INDIRECT && since_address < SWITCH_INSTRUCTIONS)
			break;
		if ((next.word & SETS_FP_MASK) == SETS_FP || next.flow == FLOW_INDIRECT ||
		    (next.flow == FLOW_RETURN && next.reg == REGISTER_LINK))
			return FOUND_RETURN_ADDRESS;
		if (next.flow > FLOW_JUMP)
			break;
		since_address =
			(next.word & TAKES_ADDRESS_MASK) == TAKES_ADDRESS ? 0 : since_address + 1;
		path_step(path, &next);
		if (next.flow == FLOW_JUMP ||
		    (next.flow == FLOW_BRANCH && attempt && hash_pair(attempt, step) % 2))
			path->address = next.target;
	}
	return FOUND_NOTHING;
}

/* The frame pointer is still the caller's, which is all that its own rule needs. */
static bool frameless_row(struct symbolic link, struct unwind_row *row)
{
	*row = code_bare_row(false);
	row->flags = RULE_INFERRED | RULE_GENERATED;
	if (link.origin == ORIGIN_MEMORY && link.base == REGISTER_SP && link.offset >= 0) {
		row->cfa.offset = link.offset + (int64_t)sizeof(uint64_t);
		row->columns[REGISTER_LINK] = (struct unwind_column){
			.recovery = RECOVER_AT_OFFSET, .offset = -(int64_t)sizeof(uint64_t)};
		return true;
	}
	return value_is_untouched(link, REGISTER_LINK);
}

/*
 * Much of this code makes a frame only on its slow paths, and some saves the link register without
 * one. So paths are followed until one shows where the return address is now.
 */
struct unwind_rule *generated_rule_in_file(struct elf_file *file, uint64_t address,
					   enum pc_kind kind)
{
	for (unsigned int attempt = 0; kind == PC_INTERRUPTED && attempt < ATTEMPTS; attempt++) {
		struct arm64_path path;
		struct unwind_row row;

		path_begin(&path, address);

		enum path_end finding = follow(file, &path, attempt);

		if (finding == FOUND_FRAME)
			break;
		if (finding != FOUND_NOTHING && frameless_row(path.registers[REGISTER_LINK], &row))
			return rule_from_row(&row);
	}
	return rule_copy(&frame_pointer_rule);
}
