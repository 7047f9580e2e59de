#include "runtime/v8/positions.h"

#include "runtime/v8/layouts.h"

#define INLINING_BYTES 16
/* The first four bytecodes are prefixes: Wide, ExtraWide, and the debugger's forms of those. */
#define PREFIXES 4
#define OPERAND_SCALES 3

#define RELOCATION_LONG 3
#define RELOCATION_STEP_BITS 6

/* The modes of relocations in V8 13.6. Those from the first up to the last carry data. */
enum {
	MODE_CONST_POOL = 15,
	MODE_SCRIPT_OFFSET = 17,
	MODE_INLINING_ID = 18,
	MODE_REASON = 19,
	MODE_PC_JUMP = 22,
};

/* The lowest bit marks a position in C++. Both fields are stored plus one. */
static struct v8_position unpack(uint64_t bits)
{
	if (bits & 1)
		return V8_NO_POSITION;
	return (struct v8_position){(int32_t)(bits >> 1 & 0x3fffffff) - 1,
				    (int32_t)(bits >> 31 & 0xffff) - 1};
}

/* An entry is a step in the code and one in the position. The first has flags in its low bits. */
struct v8_position v8_position_at(struct cursor table, uint32_t version, uint64_t offset)
{
	unsigned int flag_bits = version >= V8_VERSION(14, 0) ? 2 : 1;
	int64_t at = -1; /* V8's offset for the entry to a function */
	uint64_t bits = 0;

	while (cursor_left(&table)) {
		uint64_t step = cursor_uleb(&table), zigzag = cursor_uleb(&table);

		at += (uint32_t)(step >> flag_bits);
		if (table.failed)
			return V8_NO_POSITION;
		if (at > (int64_t)offset)
			break;
		bits += zigzag >> 1 ^ -(zigzag & 1);
	}
	return unpack(bits);
}

/* The offset of the deoptimization exit that belongs to a return address, or -1. */
static int64_t find_exit(struct cursor safepoints, uint64_t offset)
{
	cursor_u32(&safepoints); /* the frame's slots */

	uint32_t count = cursor_u32(&safepoints), form = cursor_u32(&safepoints);
	size_t registers_size = form >> 1 & 7, pc_size = form >> 4 & 7, index_size = form >> 7 & 7;

	cursor_u32(&safepoints); /* those that hold objects */
	for (uint32_t i = 0; (form & 1) && i < count && !safepoints.failed; i++) {
		uint64_t pc = cursor_uint(&safepoints, pc_size);

		cursor_take(&safepoints, index_size);

		int64_t exit = (int64_t)cursor_uint(&safepoints, pc_size) - 1;

		/* A frame that is to be deoptimized returns to the exit itself. */
		if (pc == offset || (uint64_t)exit == offset)
			return exit;
		cursor_take(&safepoints, 1 + registers_size);
	}
	return -1;
}

/* Relocations are written from the end of their array to its start. */
static uint64_t take_backwards(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size; i++) {
		if (!cursor_left(cursor))
			cursor_fail(cursor);
		else
			value |= (uint64_t)cursor->data[cursor->size - ++cursor->at] << 8 * i;
	}
	return value;
}

static uint64_t take_jump(struct cursor *relocations)
{
	uint64_t jump = 0, byte = 0x80;

	for (int shift = 0; shift < 32 && (byte & 0x80); shift += 7) {
		byte = take_backwards(relocations, 1);
		jump |= (byte & 0x7f) << shift;
	}
	return jump << RELOCATION_STEP_BITS;
}

struct v8_position v8_position_of_call(struct cursor safepoints, struct cursor relocations,
				       uint64_t offset)
{
	struct v8_position position = V8_NO_POSITION;
	int64_t exit = find_exit(safepoints, offset), at = 0;

	while (at <= exit && cursor_left(&relocations)) {
		/* A short record has a step in its upper bits, and a long one its mode. */
		uint8_t head = take_backwards(&relocations, 1), mode = head >> 2;

		if ((head & 3) != RELOCATION_LONG) {
			at += mode;
			continue;
		}
		at += (int64_t)(mode == MODE_PC_JUMP ? take_jump(&relocations)
						     : take_backwards(&relocations, 1));
		if (mode < MODE_CONST_POOL || mode >= MODE_PC_JUMP)
			continue;

		int32_t data = (int32_t)take_backwards(&relocations, mode == MODE_REASON ? 1 : 4);

		if (at == exit && mode == MODE_SCRIPT_OFFSET)
			position.offset = data;
		if (at == exit && mode == MODE_INLINING_ID && !relocations.failed)
			return (struct v8_position){position.offset, data};
	}
	return V8_NO_POSITION;
}

bool v8_leave_inlined(struct cursor inlining, struct v8_position *position, int32_t *function)
{
	cursor_seek(&inlining, (uint64_t)position->inlining * INLINING_BYTES);
	*position = unpack(cursor_u64(&inlining));
	*function = (int32_t)cursor_u32(&inlining);
	return !inlining.failed;
}

/* A prefix and the bytecode after it count as one. */
static void skip_bytecode(struct cursor *bytecodes, struct cursor sizes)
{
	size_t count = sizes.size / OPERAND_SCALES, row = 0;
	uint8_t bytecode = cursor_u8(bytecodes);

	if (bytecode < PREFIXES) {
		row = 1 + bytecode % 2;
		bytecode = cursor_u8(bytecodes);
	}
	if (bytecode >= count)
		cursor_fail(bytecodes);
	else
		cursor_take(bytecodes, sizes.data[row * count + bytecode] - 1U);
}

int64_t v8_baseline_bytecode(struct cursor offsets, struct cursor bytecodes, struct cursor sizes,
			     uint64_t offset)
{
	/* The first entry is the prologue's. */
	uint64_t end = cursor_uleb(&offsets);

	while (offset >= end && cursor_left(&offsets) && cursor_left(&bytecodes)) {
		end += (uint32_t)cursor_uleb(&offsets);
		if (offset < end)
			return (int64_t)bytecodes.at;
		skip_bytecode(&bytecodes, sizes);
	}
	return -1;
}
