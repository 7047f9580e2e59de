#include "runtime/hotspot/machine.h"

#include "unwind/arm64/instructions.h"

#define ENTER_STORES 0xa9bf7bfd /* stp x29,x30,[sp,#-16]! */
#define ENTER_SETS 0x910003fd	/* mov x29,sp */

struct jvm_conventions machine_conventions(unsigned int release)
{
	return (struct jvm_conventions){.sender_sp = release < 20 ? 13 : 19,
					.method = 12,
					.bcp = 22,
					.exception_pc = 3,
					.bcp_slot = (release <= 8 ? -7 : -9) * WORD};
}

static uint32_t word_at(const struct stack_segment *code, uint64_t address)
{
	uint64_t at = address - code->address;
	uint32_t word = 0;

	if (at < code->size && code->size - at >= sizeof(word))
		memcpy(&word, code->bytes + at, sizeof(word));
	return word;
}

/* In most places, the number of the stack pointer stands for the zero register. */
static uint8_t not_sp(uint32_t number)
{
	return number == REGISTER_SP ? NO_BASE : number;
}

static void clobber(struct machine_instruction *out, uint8_t reg)
{
	add_move(out, MOVE_SET, reg, NO_BASE, 0);
}

/* One register of a load or a store. */
static void transfer(struct machine_instruction *out, uint32_t word, uint32_t reg, bool loads,
		     bool is_word, int64_t offset)
{
	bool is_vector = field(word, 26, 1);
	uint8_t base = field(word, 5, 5);

	if (!loads)
		add_move(out, MOVE_STORE, is_word && !is_vector ? not_sp(reg) : NO_BASE, base,
			 offset);
	else if (!is_vector)
		add_move(out, MOVE_LOAD, not_sp(reg), is_word ? base : NO_BASE, offset);
}

static void decode_pair(struct machine_instruction *out, uint32_t word)
{
	enum {
		POST_INDEX = 1,
		PRE_INDEX = 3
	};
	uint32_t mode = field(word, 23, 2), width = field(word, 30, 2), base = field(word, 5, 5);
	int64_t size = 4 << (field(word, 26, 1) ? width : width / 2);
	int64_t offset = signed_field(word, 15, 7) * size, at = mode == POST_INDEX ? 0 : offset;
	const uint32_t regs[] = {field(word, 0, 5), field(word, 10, 5)};

	/* A load into the base comes last. */
	for (int i = 0, which = regs[0] == base; i < 2; i++, which = !which)
		transfer(out, word, regs[which], field(word, 22, 1), size == WORD,
			 at + which * size);
	if (mode == POST_INDEX || mode == PRE_INDEX)
		add_move(out, MOVE_SET, base, base, offset);
}

static void decode_single(struct machine_instruction *out, uint32_t word)
{
	enum {
		POST_INDEX = 1,
		PRE_INDEX = 3
	};
	uint32_t width = field(word, 30, 2), reg = field(word, 0, 5), base = field(word, 5, 5);
	uint32_t mode = field(word, 10, 2);
	bool loads = field(word, 22, field(word, 26, 1) ? 1 : 2);
	int64_t offset = signed_field(word, 12, 9);

	if (width == 3 && field(word, 22, 2) == 2) /* prfm */
		return;
	if (field(word, 24, 1)) {
		transfer(out, word, reg, loads, width == 3, (int64_t)field(word, 10, 12) << width);
	} else if (!field(word, 21, 1)) {
		transfer(out, word, reg, loads, width == 3, mode == POST_INDEX ? 0 : offset);
		if (mode == POST_INDEX || mode == PRE_INDEX)
			add_move(out, MOVE_SET, base, base, offset);
	} else if (loads && !field(word, 26, 1)) {
		clobber(out, not_sp(reg));
	}
}

static void decode_data(struct machine_instruction *out, uint32_t word)
{
	uint32_t to = field(word, 0, 5);
	int64_t immediate = (int64_t)field(word, 10, 12) << (12 * field(word, 22, 1));
	bool sets_flags = field(word, 29, 1);

	if ((word & 0xbf800000) == 0x91000000) /* add and sub of an immediate, and mov with sp */
		add_move(out, MOVE_SET, to, field(word, 5, 5),
			 field(word, 30, 1) ? -immediate : immediate);
	else if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
		add_move(out, MOVE_SET, not_sp(to), not_sp(field(word, 16, 5)), 0);
	else if ((word & 0x1f800000) == 0x12000000) /* and, orr, eor and ands of an immediate */
		clobber(out, field(word, 29, 2) == 3 ? not_sp(to) : to);
	else if ((word & 0x1fe00000) == 0x0b200000) /* add and sub of an extended register */
		clobber(out, sets_flags ? not_sp(to) : to);
	else if ((word & 0x1fe00000) != 0x1a400000) /* all but ccmp, which has no result */
		clobber(out, not_sp(to));
}

/* The JVM's constant-sized frames past 4 KiB, and its vector spills, are not followed. */
static void decode_moves(struct machine_instruction *out, uint32_t word)
{
	uint32_t base = field(word, 5, 5);

	if ((word & 0x3a000000) == 0x28000000)
		decode_pair(out, word);
	else if ((word & 0x3a000000) == 0x38000000)
		decode_single(out, word);
	else if ((word & 0xbfbf2000) ==
		 0x0c9f2000) /* ld1 and st1, moving their base by a constant */
		add_move(out, MOVE_SET, base, base,
			 (8 << field(word, 30, 1)) * (const int[]){4, 3, 2, 0}[field(word, 14, 2)] /
				 (field(word, 12, 1) ? 3 : 1));
	else if ((word & 0xbe800000) == 0x0c800000) /* other such accesses that move their base */
		clobber(out, base);
	else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000)
		decode_data(out, word);
}

struct machine_instruction machine_decode(const struct stack_segment *code, uint64_t address)
{
	static const uint8_t flows[] = {
		[FLOW_NEXT] = CODE_GOES_ON,    [FLOW_CALL] = CODE_CALLS,
		[FLOW_BRANCH] = CODE_BRANCHES, [FLOW_JUMP] = CODE_JUMPS,
		[FLOW_INDIRECT] = CODE_LEAVES, [FLOW_RETURN] = CODE_LEAVES,
		[FLOW_STOP] = CODE_LEAVES,
	};
	struct arm64_instruction in = instruction_of(word_at(code, address), address);
	struct machine_instruction out = {INSTRUCTION_BYTES, flows[in.flow], .target = in.target};

	if (in.flow == FLOW_NEXT)
		decode_moves(&out, in.word);
	return out;
}

bool machine_enters(const struct stack_segment *code, uint64_t address)
{
	return address % INSTRUCTION_BYTES == 0 && word_at(code, address) == ENTER_STORES &&
	       word_at(code, address + INSTRUCTION_BYTES) == ENTER_SETS;
}

/* The entry is a nop, which becomes a branch or, where that would not reach, a trap. */
void machine_restore_entry(uint8_t *entry, size_t size)
{
	const struct stack_segment code = {.size = size, .bytes = entry};
	enum flow flow = instruction_of(word_at(&code, 0), 0).flow;

	if (size >= INSTRUCTION_BYTES && (flow == FLOW_JUMP || flow == FLOW_STOP))
		memcpy(entry, &(uint32_t){NOP}, INSTRUCTION_BYTES);
}
