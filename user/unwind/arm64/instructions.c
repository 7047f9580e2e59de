#include "unwind/arm64/instructions.h"

uint32_t instruction_word(struct elf_file *file, uint64_t address)
{
	const struct elf_segment *segment = elf_file_segment_at(file, address);

	if (address % INSTRUCTION_BYTES || !segment || !segment->executable)
		return 0;
	return elf_file_u32_at(file, address, 0);
}

static struct arm64_instruction relative(uint32_t word, enum flow flow, uint64_t address,
					 int64_t count)
{
	return (struct arm64_instruction){word, flow, 0, address + count * INSTRUCTION_BYTES};
}

/* br, blr and ret, also with authentication. */
static struct arm64_instruction by_register(uint32_t word)
{
	static const enum flow flows[] = {FLOW_INDIRECT, FLOW_CALL, FLOW_RETURN};
	uint32_t kind = field(word, 21, 3), reg = field(word, 5, 5);

	if (kind > 2)
		return (struct arm64_instruction){.word = word, .flow = FLOW_STOP};
	/* retaa and retab name no register. */
	return (struct arm64_instruction){word, flows[kind], reg == 31 ? REGISTER_LINK : reg, 0};
}

struct arm64_instruction instruction_at(struct elf_file *file, uint64_t address)
{
	return instruction_of(instruction_word(file, address), address);
}

struct arm64_instruction instruction_of(uint32_t word, uint64_t address)
{
	/* udf, brk, hlt and the like */
	bool traps = word >> 16 == 0 || (word >> 24 == 0xd4 && word != SVC);

	if ((word & 0x7c000000) == 0x14000000)
		return relative(word, word >> 31 ? FLOW_CALL : FLOW_JUMP, address,
				signed_field(word, 0, 26));
	if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
		return relative(word, FLOW_BRANCH, address, signed_field(word, 5, 19));
	if ((word & 0x7e000000) == 0x36000000) /* tbz */
		return relative(word, FLOW_BRANCH, address, signed_field(word, 5, 14));
	if ((word & 0xfe000000) == 0xd6000000)
		return by_register(word);
	return (struct arm64_instruction){.word = word, .flow = traps ? FLOW_STOP : FLOW_NEXT};
}
