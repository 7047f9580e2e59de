#include "runtime/python/lines.h"

#include "runtime/python/layout.h"

/* The decoders of line tables return 0 if no entry covers the instruction. */

/* Pairs of steps: in bytes, then in lines. */
static int64_t line_from_steps(struct cursor table, int64_t line, int64_t offset)
{
	for (int64_t start = 0; cursor_left(&table) >= 2;) {
		start += cursor_u8(&table);
		if (start > offset)
			return line;
		line += (int8_t)cursor_u8(&table);
	}
	/* No entry ends the last line. A table that was cut short looks alike, and gives none. */
	return table.size < LINE_TABLE_MAX ? line : 0;
}

/* Pairs of a length in bytes and a step in lines. The position counts instructions. */
static int64_t line_from_ranges(struct cursor table, int64_t line, int64_t index)
{
	for (int64_t end = 0; cursor_left(&table) >= 2;) {
		end += cursor_u8(&table);

		uint8_t step = cursor_u8(&table);
		bool has_line = step != 0x80;

		line += has_line ? (int8_t)step : 0;
		if (end / 2 > index)
			return has_line ? line : 0;
	}
	return 0;
}

/* Six bits a byte, low ones first, with the sign in the lowest. */
static int64_t take_signed(struct cursor *table)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 36; shift += 6) {
		uint8_t byte = cursor_u8(table);

		value |= (uint64_t)(byte & 0x3f) << shift;
		if (!(byte & 0x40))
			break;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Entries of several forms. Only the first byte of each has its top bit set. */
static int64_t line_from_locations(struct cursor table, int64_t line, int64_t offset)
{
	enum {
		ONE_LINE = 10,
		NO_COLUMNS = 13,
		LONG = 14,
		NO_LOCATION = 15
	};

	for (int64_t end = 0; cursor_left(&table);) {
		uint8_t head = cursor_u8(&table), form = head >> 3 & 0xf;

		if (!(head & 0x80))
			continue;
		if (form == NO_COLUMNS || form == LONG)
			line += take_signed(&table);
		else if (form >= ONE_LINE && form != NO_LOCATION)
			line += form - ONE_LINE;
		end += 2LL * ((head & 7) + 1);
		if (end > offset)
			return form == NO_LOCATION || table.failed ? 0 : line;
	}
	return 0;
}

static int64_t line_from_table(const struct interpreted_function *function, int64_t position)
{
	if (function->version == PYTHON_VERSION(3, 9))
		return line_from_steps(function->lines, function->first_line, position);
	if (function->version == PYTHON_VERSION(3, 10))
		return line_from_ranges(function->lines, function->first_line, position);
	return line_from_locations(function->lines, function->first_line, position);
}

uint32_t python_line_at(const struct interpreted_function *function, int64_t position)
{
	int64_t line = function->first_line;

	/* Just before the first instruction, a function has not begun. */
	if (position < -2 || !python_is_known(function->version))
		return 0;
	if (position >= 0 &&
	    !(function->version == PYTHON_VERSION(3, 9) && function->kind == PYTHON_TABLE_IS_EMPTY))
		line = function->lines.size ? line_from_table(function, position) : 0;
	return line > 0 && line <= INT32_MAX ? line : 0;
}
