#include "runtime/hotspot/machine.h"

#include "unwind/x86_64/decode.h"

_Static_assert(NO_BASE == NO_REGISTER, "registers are passed on as they are decoded");

struct jvm_conventions machine_conventions(unsigned int release)
{
	return (struct jvm_conventions){.sender_sp = R13,
					.method = RBX,
					.bcp = R13,
					.exception_pc = RDX,
					.bcp_slot = (release <= 8 ? -7 : -8) * WORD};
}

static void push(struct machine_instruction *out, uint8_t reg)
{
	add_move(out, MOVE_STORE, reg, RSP, -WORD);
	add_move(out, MOVE_SET, RSP, RSP, -WORD);
}

static void pop(struct machine_instruction *out, uint8_t reg)
{
	add_move(out, MOVE_LOAD, reg, RSP, 0);
	if (reg != RSP)
		add_move(out, MOVE_SET, RSP, RSP, WORD);
}

/* The decoder takes one with the stack pointer for the end of a loop that has moved it. */
static bool is_comparison(const struct stack_segment *code, uint64_t address)
{
	/* It follows a REX prefix. */
	uint8_t opcode = code->bytes[address - code->address + 1];

	return opcode == 0x39 || opcode == 0x3b;
}

struct machine_instruction machine_decode(const struct stack_segment *code, uint64_t address)
{
	struct x86_instruction in = decode_copied(code, address);
	struct machine_instruction out = {.size = in.size, .target = in.value};

	switch (in.effect) {
	case EFFECT_PUSH:
		push(&out, in.reg);
		break;
	case EFFECT_LEAVE:
		add_move(&out, MOVE_SET, RSP, RBP, 0);
		pop(&out, RBP);
		break;
	case EFFECT_POP:
		pop(&out, in.reg);
		break;
	case EFFECT_SET:
		if (in.reg == RSP && in.base == NO_REGISTER && in.value == -CALL_ALIGNMENT)
			add_move(&out, MOVE_ALIGN, RSP, RSP, 0);
		else if (!is_comparison(code, address))
			add_move(&out, MOVE_SET, in.reg, in.base, in.value);
		break;
	case EFFECT_LOAD:
		add_move(&out, MOVE_LOAD, in.reg, in.base, in.value);
		break;
	case EFFECT_STORE:
		add_move(&out, MOVE_STORE, in.reg, in.base, in.value);
		break;
	case EFFECT_CALL:
		/* A call to the next instruction only pushes its address. */
		if (out.target == address + in.size)
			push(&out, NO_BASE);
		else
			out.flow = CODE_CALLS;
		break;
	case EFFECT_BRANCH:
		out.flow = CODE_BRANCHES;
		break;
	case EFFECT_JUMP:
		out.flow = CODE_JUMPS;
		break;
	default:
		out.flow = in.effect > EFFECT_JUMP ? CODE_LEAVES : CODE_GOES_ON;
	}
	return out;
}

/* push %rbp; mov %rsp,%rbp */
bool machine_enters(const struct stack_segment *code, uint64_t address)
{
	uint64_t at = address - code->address;

	return at < code->size && code->size - at >= 4 &&
	       memcmp(code->bytes + at, "\x55\x48\x8b\xec", 4) == 0;
}

/* The jump covers five bytes. What follows it tells which of three instructions was there. */
void machine_restore_entry(uint8_t *entry, size_t size)
{
	/* mov %eax,-any(%rsp) */
	static const uint8_t probe[] = {0x89, 0x84, 0x24, 0, 0};
	static const uint8_t nop[] = {0x0f, 0x1f, 0x44, 0, 0};
	uint8_t sub[] = {0x48, 0x81, 0xec, 0, 0};
	uint16_t saved_at;

	if (size < 16 || entry[0] != 0xe9)
		return;
	if (entry[5] || entry[6]) {
		memcpy(entry, entry[6] == 0xff ? probe : nop, sizeof(nop));
		return;
	}
	/* sub $any,%rsp; mov %rbp,any-8(%rsp), with an offset of one byte or of four */
	saved_at = entry[9] == 0x6c ? entry[11] : entry[11] | entry[12] << 8;
	sub[3] = saved_at + WORD;
	sub[4] = (saved_at + WORD) >> 8;
	memcpy(entry, sub, sizeof(sub));
}
