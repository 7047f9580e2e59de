#include "unwind/x86_64/decode.h"

#include "base/cursor.h"

#define INSTRUCTION_SIZE_MAX 15

/*
 * What follows each opcode, 16 to a group:
 *   .  nothing      m  ModRM           b  1 byte        w  2 bytes     d  4 bytes    q  8 bytes
 *   z  2 or 4 bytes, by operand size   v  2, 4 or 8     B  m and b     Z  m and z    e  w and b
 *   t, T  ModRM, and b or z if it selects `test`        p  a prefix    r  REX        x  invalid
 */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzpxmmmmbzpx"
				     "mmmmbzpxmmmmbzpx"
				     "rrrrrrrrrrrrrrrr"
				     "................"
				     "xxxmppppzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZxBmmmmmmmmmmmm"
				     "..........x....."
				     "qqqq....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw.xxBZe.w..bx."
				     "mmmmxxx.mmmmmmmm"
				     "bbbbbbbbddxb...."
				     "p.pp..tT......mm";
static const char two_byte_forms[] = "mmmmx.....x.xm.B"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmxxxxmmmmmmmm"
				     "......x.xxxxxxxx"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mmxxmmmm"
				     "dddddddddddddddd"
				     "mmmmmmmmmmmmmmmm"
				     "...mBmmm...mBmmm"
				     "mmmmmmmmmmBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};
/* Opcodes after 0x0f count from TWO_BYTE. All that cannot touch the stack are UNREMARKABLE. */
enum {
	TWO_BYTE = 0x100,
	UNREMARKABLE = 0x200
};

struct x86_encoding {
	unsigned int opcode;
	uint8_t rex;
	bool short_operand, short_address;
	uint8_t selector; /* ModRM's middle field, where it extends the opcode */
	uint8_t reg;	  /* the same, as a register */
	uint8_t direct;	  /* the other operand, if it is a register */
	uint8_t base;	  /* or its base, if it is memory at just that plus `displacement` */
	bool pc_relative;
	int64_t displacement, immediate;
};

static uint8_t dwarf_number(unsigned int low_bits, bool extended)
{
	static const uint8_t numbers[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI};

	return extended ? R8 + (low_bits & 7) : numbers[low_bits & 7];
}

static int64_t read_signed(struct cursor *in, size_t size)
{
	size_t spare = 64 - 8 * size;

	return size ? (int64_t)(cursor_uint(in, size) << spare) >> spare : 0;
}

static void read_operands(struct cursor *in, struct x86_encoding *out)
{
	uint8_t modrm = cursor_u8(in), mode = modrm >> 6, base = modrm & 7;
	bool indexed = false;

	out->selector = modrm >> 3 & 7;
	out->reg = dwarf_number(out->selector, out->rex & REX_R);
	if (mode == 3) {
		out->direct = dwarf_number(base, out->rex & REX_B);
		return;
	}
	if (base == 4) {
		uint8_t sib = cursor_u8(in);

		base = sib & 7;
		indexed = dwarf_number(sib >> 3, out->rex & REX_X) != RSP;
	}
	if (mode == 0 && base == 5) {
		out->pc_relative = (modrm & 7) == 5;
		out->displacement = read_signed(in, 4);
		return;
	}
	out->displacement = read_signed(in, mode == 2 ? 4 : mode);
	if (!indexed)
		out->base = dwarf_number(base, out->rex & REX_B);
}

/* VEX, XOP and EVEX: `first` and up to three bytes name an opcode map. */
static char read_vector_opcode(struct cursor *in, uint8_t first)
{
	uint8_t second = cursor_u8(in), opcode;
	unsigned int map = first == 0xc5 ? 1 : second & (first == 0x62 ? 7 : 31);

	cursor_take(in, first == 0xc5 ? 0 : first == 0x62 ? 2 : 1);
	opcode = cursor_u8(in);
	if (map == 1 && (opcode == 0x77 || two_byte_forms[opcode] == 'B'))
		return two_byte_forms[opcode];
	return map == 3 || map == 8 ? 'B' : map == 10 ? 'Z' : 'm';
}

/* Reads up to the end of the opcode, and gives its form. */
static char read_opcode(struct cursor *in, struct x86_encoding *out)
{
	uint8_t byte = cursor_u8(in);
	bool is_xop;

	for (; one_byte_forms[byte] == 'p' || one_byte_forms[byte] == 'r'; byte = cursor_u8(in)) {
		out->rex = one_byte_forms[byte] == 'r' ? byte : 0;
		out->short_operand |= byte == 0x66;
		out->short_address |= byte == 0x67;
	}
	out->opcode = UNREMARKABLE;
	is_xop = byte == 0x8f && cursor_left(in) && (in->data[in->at] & 31) >= 8;
	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62 || is_xop)
		return read_vector_opcode(in, byte);
	if (byte != 0x0f) {
		out->opcode = byte;
		return one_byte_forms[byte];
	}
	byte = cursor_u8(in);
	if (byte == 0x38 || byte == 0x3a) {
		cursor_u8(in);
		return byte == 0x38 ? 'm' : 'B';
	}
	out->opcode = TWO_BYTE + byte;
	return two_byte_forms[byte];
}

static size_t immediate_size(char form, const struct x86_encoding *encoding)
{
	size_t by_operand = encoding->short_operand && !(encoding->rex & REX_W) ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'q':
		return encoding->short_address ? 4 : 8;
	case 'z':
	case 'Z':
		return by_operand;
	case 'v':
		return encoding->rex & REX_W ? 8 : by_operand;
	case 't':
	case 'T':
		return encoding->selector > 1 ? 0 : form == 't' ? 1 : by_operand;
	default:
		return 0;
	}
}

static struct x86_instruction effect(enum effect effect, uint8_t reg, uint8_t base, int64_t value)
{
	return (struct x86_instruction){.effect = effect, .reg = reg, .base = base, .value = value};
}

static struct x86_instruction flow(enum effect kind, uint64_t target)
{
	return effect(kind, NO_REGISTER, NO_REGISTER, (int64_t)target);
}

/* Of all the ways to compute a register, those that compilers use on the stack pointer. */
static struct x86_instruction classify_wide(const struct x86_encoding *in)
{
	enum {
		ADD = 0,
		SUB = 5,
		CMP = 7
	};

	switch (in->opcode) {
	case 0x89: /* mov */
		if (in->direct != NO_REGISTER)
			return effect(EFFECT_SET, in->direct, in->reg, 0);
		return effect(EFFECT_STORE, in->reg, in->base, in->displacement);
	case 0x8b: /* mov */
		if (in->direct != NO_REGISTER)
			return effect(EFFECT_SET, in->reg, in->direct, 0);
		return effect(EFFECT_LOAD, in->reg, in->base, in->displacement);
	case 0x8d: /* lea */
		return effect(EFFECT_SET, in->reg, in->base, in->displacement);
	case 0x81:
	case 0x83:
		if (in->selector == CMP)
			break;
		return effect(EFFECT_SET, in->direct,
			      in->selector == ADD || in->selector == SUB ? in->direct : NO_REGISTER,
			      in->selector == SUB ? -in->immediate : in->immediate);
	case 0x01: /* add, and, sub, xor */
	case 0x21:
	case 0x29:
	case 0x31:
		return effect(EFFECT_SET, in->direct, NO_REGISTER, 0);
	case 0x03:
	case 0x23:
	case 0x2b:
	case 0x33:
	case TWO_BYTE + 0x40 ... TWO_BYTE + 0x4f: /* cmov */
		return effect(EFFECT_SET, in->reg, NO_REGISTER, 0);
	case 0x39: /* A comparison with a register ends a loop that probes a large frame. */
	case 0x3b:
	case 0x87: /* xchg */
		if (in->direct == RSP ||
		    (in->reg == RSP && (in->direct != NO_REGISTER || in->opcode == 0x87)))
			return effect(EFFECT_SET, RSP, NO_REGISTER, 0);
	}
	return flow(EFFECT_NONE, 0);
}

static struct x86_instruction classify_indirect(const struct x86_encoding *in, uint64_t next)
{
	enum {
		CALL = 2,
		JUMP = 4,
		FAR_JUMP = 5,
		PUSH = 6
	};

	switch (in->selector) {
	case CALL:
		return flow(EFFECT_CALL, 0);
	case JUMP:
		return in->pc_relative ? flow(EFFECT_JUMP_SLOT, next + in->displacement)
				       : effect(EFFECT_JUMP_COMPUTED, in->direct, in->base,
						in->displacement);
	case FAR_JUMP:
		return flow(EFFECT_TRAP, 0);
	case PUSH:
		if (in->pc_relative)
			return flow(EFFECT_PUSH, next + in->displacement);
		return effect(EFFECT_PUSH, NO_REGISTER, in->base, in->displacement);
	default:
		return flow(EFFECT_NONE, 0);
	}
}

static struct x86_instruction classify(const struct x86_encoding *in, uint64_t next)
{
	switch (in->opcode) {
	case 0x50 ... 0x5f:
		return effect(in->opcode < 0x58 ? EFFECT_PUSH : EFFECT_POP,
			      dwarf_number(in->opcode, in->rex & REX_B), NO_REGISTER, 0);
	case 0x68:
	case 0x6a:
	case 0x9c:
		return flow(EFFECT_PUSH, 0);
	case 0x8f:
	case 0x9d:
		return flow(EFFECT_POP, 0);
	case 0xc9:
		return flow(EFFECT_LEAVE, 0);
	case 0xe8:
		return flow(EFFECT_CALL, next + in->immediate);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case TWO_BYTE + 0x80 ... TWO_BYTE + 0x8f:
		return flow(EFFECT_BRANCH, next + in->immediate);
	case 0xe9:
	case 0xeb:
		return flow(EFFECT_JUMP, next + in->immediate);
	case 0xff:
		return classify_indirect(in, next);
	case 0xc3:
		return flow(EFFECT_RETURN, 0);
	case 0xc2:
		return flow(EFFECT_RETURN_POPPING, 0);
	case 0xc8: /* Unusual ways to enter and to return, int3, hlt, ud2, ud1. */
	case 0xca ... 0xcc:
	case 0xcf:
	case 0xf4:
	case TWO_BYTE + 0x0b:
	case TWO_BYTE + 0xb9:
		return flow(EFFECT_TRAP, 0);
	case TWO_BYTE + 0x1e:
		return flow(in->selector == 7 ? EFFECT_LANDING : EFFECT_NONE, 0);
	case 0x90:
	case TWO_BYTE + 0x1f:
		return flow(EFFECT_PADDING, 0);
	default:
		return in->rex & REX_W ? classify_wide(in) : flow(EFFECT_NONE, 0);
	}
}

static const struct x86_instruction no_instruction = {.size = 1, .effect = EFFECT_TRAP};

static struct x86_instruction decode(struct cursor in, uint64_t address)
{
	struct x86_encoding encoding = {.direct = NO_REGISTER, .base = NO_REGISTER};
	char form = read_opcode(&in, &encoding);
	struct x86_instruction instruction;

	if (strchr("mBZtT", form))
		read_operands(&in, &encoding);
	encoding.immediate = read_signed(&in, immediate_size(form, &encoding));
	if (in.failed || form == 'x')
		return no_instruction;
	instruction = classify(&encoding, address + in.at);
	instruction.size = in.at;
	return instruction;
}

struct x86_instruction decode_instruction(struct elf_file *file, uint64_t address)
{
	const struct elf_segment *segment = elf_file_segment_at(file, address);
	uint8_t bytes[INSTRUCTION_SIZE_MAX];
	size_t size;

	if (!segment || !segment->executable)
		return no_instruction;
	size = MIN(sizeof(bytes), segment->size - (address - segment->address));
	if (elf_file_read_address(file, address, bytes, size))
		return no_instruction;
	return decode(cursor_over(bytes, size), address);
}

struct x86_instruction decode_copied(const struct stack_segment *code, uint64_t address)
{
	uint64_t at = address - code->address;

	if (at >= code->size)
		return no_instruction;
	return decode(cursor_over(code->bytes + at, MIN(INSTRUCTION_SIZE_MAX, code->size - at)),
		      address);
}
