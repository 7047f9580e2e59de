/* CPython's table of offsets, after the four bytes of its version. */
#include "fuzz/fuzz.h"
#include "runtime/python/layout.h"

FUZZ_TARGET(python_table, .keeps_layout = true)
{
	struct cursor in = cursor_over(data, size);
	uint32_t hex = cursor_u32(&in);
	uint64_t table[PYTHON_TABLE_WORDS];
	struct python_interpreter python = {0};
	const struct python_layout *layout = &python.layout;

	cursor_read(&in, table, sizeof(table));
	if (in.failed || !python_is_known(hex >> 16) || !python_lay_out(&python, hex, table))
		return 0;
	MUST(python.frame_bytes <= PYTHON_READ_BYTES_MAX);
	MUST(python.code_bytes <= PYTHON_READ_BYTES_MAX);
	MUST(layout->frame_previous + sizeof(uint64_t) <= python.frame_bytes);
	MUST(layout->frame_owner < python.frame_bytes);
	MUST(layout->code_lines + sizeof(uint64_t) <= python.code_bytes);
	return 1;
}
