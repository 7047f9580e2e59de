#include "unwind/generated.h"

#include "unwind/arm64/instructions.h"
#include "unwind/code.h"

#define STEPS_MAX 64
/* stp and ldp of x29 and x30, in any mode of addressing. */
#define PAIR_MASK 0xfe407c1f
#define STORES_RECORD 0xa800781d
#define LOADS_RECORD 0xa840781d
/* add x29,sp,#any */
#define SETS_FP_MASK 0xffc003ff
#define SETS_FP 0x910003fd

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

/* Such code does not follow the C calling convention, so nothing is guessed about it. */
struct unwind_rule *generated_rule_in_file(struct elf_file *file, uint64_t address,
					   enum pc_kind kind)
{
	(void)file, (void)address, (void)kind;
	return rule_ending(BD_CUT_NO_UNWIND_INFO);
}
