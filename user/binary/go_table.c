#include "binary/go_table.h"

#include "base/cursor.h"

/* Pairs decoded in one call. The largest generated functions have tens of thousands. */
#define STEPS_MAX (1 << 20)
#define PAIR_BYTES 10
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

/* Reads as much of `size` bytes as the segment holds. */
static struct cursor read_up_to(const struct go_table *table, uint64_t address, void *bytes,
				size_t size)
{
	const struct elf_segment *segment = elf_file_segment_at(table->file, address);

	if (segment)
		size = MIN(size, segment->size - (address - segment->address));
	if (elf_file_read_address(table->file, address, bytes, size))
		return (struct cursor){.failed = true};
	return cursor_over(bytes, size);
}

/* The index has a pair for each function, its entry and its record, and then the last one's end. */
static uint32_t entry_at(const struct go_table *table, uint64_t index)
{
	return elf_file_u32_at(table->file, table->functions + 8 * index, UINT32_MAX);
}

bool go_table_function_at(const struct go_table *table, uint32_t index,
			  struct go_function *function)
{
	uint64_t record = table->functions +
			  elf_file_u32_at(table->file, table->functions + 8ULL * index + 4, 0);
	uint32_t entry = entry_at(table, index), pcdata_count;
	uint8_t bytes[44], funcdata_count;
	struct cursor in = read_up_to(table, record, bytes, sizeof(bytes));

	*function = (struct go_function){.entry = table->text + entry,
					 .end = table->text + entry_at(table, index + 1ULL),
					 .inline_tree = UINT32_MAX};
	if (cursor_u32(&in) != entry)
		return false;
	function->name = cursor_u32(&in);
	cursor_u64(&in); /* the size of the arguments, and where deferred calls return */
	function->frame_sizes = cursor_u32(&in);
	function->file_numbers = cursor_u32(&in);
	function->lines = cursor_u32(&in);
	pcdata_count = cursor_u32(&in);
	function->unit = cursor_u32(&in);
	if (table->has_start_lines)
		cursor_u32(&in);
	function->id = cursor_u8(&in);
	function->flags = cursor_u8(&in);
	cursor_u8(&in);
	funcdata_count = cursor_u8(&in);

	record += in.at;
	if (pcdata_count > PCDATA_INLINE_INDEX)
		function->inline_indexes =
			elf_file_u32_at(table->file, record + 4 * PCDATA_INLINE_INDEX, 0);
	record += 4ULL * pcdata_count;
	if (funcdata_count > FUNCDATA_INLINE_TREE)
		function->inline_tree =
			elf_file_u32_at(table->file, record + 4 * FUNCDATA_INLINE_TREE, UINT32_MAX);
	return !in.failed;
}

bool go_table_function(const struct go_table *table, uint64_t pc, struct go_function *function)
{
	uint64_t low = 0, high = table->function_count;

	while (low < high) {
		uint64_t middle = (low + high) / 2;

		if (entry_at(table, middle) <= pc - table->text)
			low = middle + 1;
		else
			high = middle;
	}
	return low && go_table_function_at(table, low - 1, function) && pc >= function->entry &&
	       pc < function->end;
}

/* A table of values by pc is a run of pairs: a change of value, and how far it holds. */
static bool value_at(const struct go_table *table, const struct go_function *function,
		     uint32_t offset, uint64_t pc, int *steps, uint32_t *value)
{
	uint64_t address = table->values + offset, reached = function->entry;
	struct cursor in = {0};
	uint8_t bytes[256];

	*value = UINT32_MAX;
	for (bool first = true; offset && --*steps > 0; first = false) {
		uint32_t change;

		if (cursor_left(&in) < PAIR_BYTES) {
			address += in.at;
			in = read_up_to(table, address, bytes, sizeof(bytes));
		}
		change = cursor_uleb(&in);
		if (!change && !first)
			break;
		*value += (change >> 1) ^ -(change & 1);
		reached += (uint64_t)(uint32_t)cursor_uleb(&in) * table->instruction_size;
		if (in.failed)
			break;
		if (pc < reached)
			return true;
	}
	return false;
}

bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
			 uint64_t pc, uint32_t *size)
{
	int steps = STEPS_MAX;

	return value_at(table, function, function->frame_sizes, pc, &steps, size) &&
	       *size <= INT32_MAX;
}

static bool position_at(const struct go_table *table, const struct go_function *function,
			uint64_t pc, int *steps, struct go_frame *frame)
{
	uint32_t file;

	if (!value_at(table, function, function->file_numbers, pc, steps, &file) ||
	    !value_at(table, function, function->lines, pc, steps, &frame->line))
		return false;
	frame->path = elf_file_u32_at(
		table->file, table->units + 4 * ((uint64_t)function->unit + file), UINT32_MAX);
	frame->line = frame->line > INT32_MAX ? 0 : frame->line;
	return true;
}

/* An inlined call: its function's name, and a pc that has the position of the call itself. */
static bool read_call(const struct go_table *table, const struct go_function *function,
		      uint32_t index, uint32_t *name, uint64_t *caller)
{
	uint64_t size = table->has_start_lines ? 16 : 20, skip = table->has_start_lines ? 4 : 12;
	uint64_t at = table->function_data + function->inline_tree + index * size + skip;
	char before = 1;

	*name = elf_file_u32_at(table->file, at, UINT32_MAX);
	*caller = function->entry + elf_file_u32_at(table->file, at + 4, UINT32_MAX);
	elf_file_read_address(table->file, table->names + *name - 1, &before, 1);
	return table->function_data && function->inline_tree != UINT32_MAX &&
	       *caller < function->end && *name < table->units - table->names &&
	       (!*name || !before);
}

bool go_table_tree_is_valid(const struct go_table *table, const struct go_function *function)
{
	uint32_t name, index;
	int steps = STEPS_MAX / 64;
	uint64_t caller;

	/* The first call is one that the function itself makes. */
	return read_call(table, function, 0, &name, &caller) && name &&
	       value_at(table, function, function->inline_indexes, caller, &steps, &index) &&
	       index == UINT32_MAX;
}

size_t go_table_frames(const struct go_table *table, const struct go_function *function,
		       uint64_t pc, struct go_frame *frames, size_t capacity)
{
	uint32_t index, inner = UINT32_MAX;
	int steps = STEPS_MAX;
	size_t count = 0;

	for (; count < capacity && position_at(table, function, pc, &steps, &frames[count]);
	     inner = index) {
		if (!value_at(table, function, function->inline_indexes, pc, &steps, &index) ||
		    index == UINT32_MAX) {
			frames[count].name = function->name;
			return count + 1;
		}
		/* A caller comes before what it calls, which rules out loops. */
		if (index >= inner ||
		    !read_call(table, function, index, &frames[count].name, &pc)) {
			frames[0] = (struct go_frame){.name = function->name, .path = UINT32_MAX};
			return 1;
		}
		count++;
	}
	return 0;
}

static bool read_string(const struct go_table *table, uint64_t start, uint64_t end, uint32_t offset,
			char *out, size_t capacity)
{
	size_t length = 0;

	if (offset >= end - start)
		return false;
	while (length < capacity - 1) {
		struct cursor in = read_up_to(table, start + offset + length, out + length,
					      MIN(capacity - 1 - length, 128));

		if (in.failed)
			return false;
		if (memchr(out + length, '\0', in.size))
			return out[0];
		length += in.size;
	}
	out[length] = '\0';
	return true;
}

bool go_table_name(const struct go_table *table, uint32_t name, char *out, size_t capacity)
{
	return read_string(table, table->names, table->units, name, out, capacity);
}

bool go_table_path(const struct go_table *table, uint32_t path, char *out, size_t capacity)
{
	return read_string(table, table->files, table->values, path, out, capacity);
}
