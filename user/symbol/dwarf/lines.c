#include "symbol/dwarf/lines.h"

#include <dwarf.h>

#include "base/strings.h"

/* A directory or a file. */
struct line_path {
	struct dwarf_value name;
	uint64_t directory;
	const uint8_t *md5; /* or NULL */
};

typedef VEC(struct line_path) path_list;

struct line_row {
	uint32_t offset; /* from the start of its sequence */
	struct position position;
};

struct line_table {
	path_list directories, files;
	VEC(struct line_row) rows;
	span_index sequences; /* each item holds the first row, and above it the count of rows */
	bool damaged;
};

/* The state machine that a line program runs on. */
struct line_machine {
	struct line_table *table;
	struct budget *budget;
	struct dwarf_encoding encoding;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts; /* by opcode - 1 */

	uint64_t address, sequence_start;
	size_t first_row;
	struct position position;
};

/* Before version 5, item 0 of either list is implied: it is the unit's own. */
static bool read_old_paths(struct line_machine *machine, struct cursor *in, path_list *paths,
			   bool are_files)
{
	struct line_path path = {0};

	while (budget_push(machine->budget, paths, path)) {
		path.name = read_value(in, &machine->encoding, DW_FORM_string);
		if (!path.name.text[0])
			return !in->failed;
		if (are_files) {
			path.directory = cursor_uleb(in);
			cursor_uleb(in); /* time */
			cursor_uleb(in); /* size */
		}
	}
	return false;
}

static bool read_paths(struct line_machine *machine, struct cursor *in, path_list *paths)
{
	uint8_t field_count = cursor_u8(in);
	struct cursor formats = *in;

	for (unsigned int i = 0; i < 2U * field_count; i++)
		cursor_uleb(in);
	for (uint64_t count = cursor_uleb(in); count; count--) {
		struct cursor format = formats;
		struct line_path path = {0};

		for (unsigned int i = 0; i < field_count; i++) {
			uint64_t content = cursor_uleb(&format);
			struct cursor stored = *in;
			struct dwarf_value value =
				read_value(in, &machine->encoding, cursor_uleb(&format));

			if (content == DW_LNCT_path)
				path.name = value;
			else if (content == DW_LNCT_directory_index)
				path.directory = value.number;
			else if (content == DW_LNCT_MD5 && value.form == DW_FORM_data16)
				path.md5 = cursor_take(&stored, 16);
		}
		machine->budget->steps -= field_count;
		if (in->failed || !path.name.form || !budget_step(machine->budget) ||
		    !budget_push(machine->budget, paths, path))
			return false;
	}
	return !in->failed;
}

/* Leaves `in` at the start of the program. */
static bool read_header(struct line_machine *machine, struct cursor *in)
{
	struct line_table *table = machine->table;
	uint16_t version = machine->encoding.version = cursor_u16(in);
	struct cursor header;

	if (version >= 5)
		cursor_u16(in); /* the sizes of an address and a segment */
	header = cursor_slice(in, cursor_uint(in, machine->encoding.offset_size));
	machine->instruction_size = cursor_u8(&header);
	if (version >= 4)
		cursor_u8(&header); /* operations in an instruction */
	cursor_u8(&header);	    /* whether rows begin as statements */
	machine->line_base = (int8_t)cursor_u8(&header);
	machine->line_range = cursor_u8(&header);
	machine->opcode_base = cursor_u8(&header);
	machine->operand_counts = cursor_take(&header, machine->opcode_base - 1ULL);
	if (header.failed || version < 2 || version > 5 || !machine->line_range)
		return false;
	if (version == 5)
		return read_paths(machine, &header, &table->directories) &&
		       read_paths(machine, &header, &table->files);
	return read_old_paths(machine, &header, &table->directories, false) &&
	       read_old_paths(machine, &header, &table->files, true);
}

static void begin_sequence(struct line_machine *machine)
{
	machine->address = 0;
	machine->position = (struct position){1, 1};
	machine->first_row = machine->table->rows.count;
}

static bool add_row(struct line_machine *machine)
{
	struct line_table *table = machine->table;
	struct line_row row = {.position = machine->position};

	if (table->rows.count == machine->first_row) {
		machine->sequence_start = machine->address;
	} else {
		struct line_row *last = &table->rows.items[table->rows.count - 1];

		row.offset = machine->address - machine->sequence_start;
		/* Of several rows at one address, the last describes the instruction. */
		if (last->offset == row.offset) {
			*last = row;
			return true;
		}
		if (last->position.file == row.position.file &&
		    last->position.line == row.position.line)
			return true;
	}
	return budget_push(machine->budget, &table->rows, row);
}

static bool end_sequence(struct line_machine *machine)
{
	struct pc_range range = {machine->sequence_start, machine->address};
	struct line_table *table = machine->table;
	uint64_t count = table->rows.count - machine->first_row;
	bool good = true;

	if (count && range_is_live(range) && range.end - range.start <= UINT32_MAX)
		good = spans_add(&table->sequences, machine->budget, range,
				 machine->first_row << 32 | count);
	else
		table->rows.count = machine->first_row;
	begin_sequence(machine);
	return good;
}

static bool run_extended(struct line_machine *machine, struct cursor *in)
{
	struct cursor operation = cursor_slice(in, cursor_uleb(in));
	uint8_t opcode = cursor_u8(&operation);

	if (opcode == DW_LNE_set_address)
		machine->address = cursor_uint(&operation, MIN(cursor_left(&operation), 8));
	return opcode != DW_LNE_end_sequence || end_sequence(machine);
}

static void advance(struct line_machine *machine, uint64_t instructions)
{
	machine->address += instructions * machine->instruction_size;
}

static bool run_one(struct line_machine *machine, struct cursor *in)
{
	uint8_t opcode = cursor_u8(in);

	if (opcode >= machine->opcode_base) {
		opcode -= machine->opcode_base;
		advance(machine, opcode / machine->line_range);
		machine->position.line += machine->line_base + opcode % machine->line_range;
		return add_row(machine);
	}
	switch (opcode) {
	case 0:
		return run_extended(machine, in);
	case DW_LNS_copy:
		return add_row(machine);
	case DW_LNS_advance_pc:
		advance(machine, cursor_uleb(in));
		break;
	case DW_LNS_advance_line:
		machine->position.line += (uint32_t)cursor_sleb(in);
		break;
	case DW_LNS_set_file:
		machine->position.file = cursor_uleb(in);
		break;
	case DW_LNS_const_add_pc:
		advance(machine, (UINT8_MAX - machine->opcode_base) / machine->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		machine->address += cursor_u16(in);
		break;
	default:
		for (uint8_t count = machine->operand_counts[opcode - 1]; count; count--)
			cursor_uleb(in);
	}
	return true;
}

static bool read_table(struct dwarf_unit *unit, uint64_t offset)
{
	struct line_machine machine = {
		.table = unit->lines, .budget = unit->file->budget, .encoding = unit->encoding};
	struct cursor in = view_table(&unit->file->line, offset, &machine.encoding);

	machine.budget->steps -= (int64_t)in.size;
	if (!budget_step(machine.budget) || !read_header(&machine, &in))
		return false;
	begin_sequence(&machine);
	while (cursor_left(&in)) {
		if (!run_one(&machine, &in))
			return false;
	}
	spans_sort(&unit->lines->sequences);
	return !in.failed;
}

bool unit_load_lines(struct dwarf_unit *unit)
{
	const struct dwarf_value *offset = &unit->root.fields[FIELD_LINES];

	if (!unit->lines && (unit->lines = calloc(1, sizeof(*unit->lines))) && offset->form)
		unit->lines->damaged = !read_table(unit, offset->number);
	return unit->lines && !unit->lines->damaged;
}

void line_table_destroy(struct line_table *table)
{
	if (!table)
		return;
	vec_free(&table->directories);
	vec_free(&table->files);
	vec_free(&table->rows);
	vec_free(&table->sequences);
	free(table);
}

bool unit_find_position(struct dwarf_unit *unit, uint64_t address, struct position *position)
{
	const struct span *span = spans_find(&unit->lines->sequences, unit->file->budget, address);
	typeof(unit->lines->rows) rows = unit->lines->rows;

	if (!span)
		return false;
	rows.items += span->item >> 32;
	rows.count = (uint32_t)span->item;
	/* The first row's offset is 0, so the count is at least 1. */
	*position = rows.items[vec_count_up_to(&rows, offset, address - span->start) - 1].position;
	return true;
}

void unit_file_path(struct dwarf_unit *unit, uint32_t file, struct writer *out)
{
	const struct line_table *table = unit->lines;
	const char *parts[3] = {0};
	size_t first = 0;
	uint64_t directory;

	if (file >= table->files.count)
		return;
	parts[2] = value_string(unit, &table->files.items[file].name);
	if (!parts[2])
		return;
	directory = table->files.items[file].directory;
	if (directory < table->directories.count)
		parts[1] = value_string(unit, &table->directories.items[directory].name);
	/* Directory 0, where it is spelled out, is the unit's own. */
	if (directory || !parts[1])
		parts[0] = value_string(unit, &unit->root.fields[FIELD_DIRECTORY]);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		first = parts[i] && parts[i][0] == '/' ? i : first;
	for (size_t i = first; i < ARRAY_SIZE(parts); i++) {
		size_t length = parts[i] ? strnlen(parts[i], STRING_MAX) : 0;

		if (!length || strcmp(parts[i], ".") == 0)
			continue;
		writer_bytes(out, parts[i], length);
		if (i + 1 < ARRAY_SIZE(parts) && parts[i][length - 1] != '/')
			writer_char(out, '/');
	}
}

const uint8_t *unit_file_md5(struct dwarf_unit *unit, const char *path)
{
	static const uint8_t unknown[16];
	CLEANUP(writer_deinit) struct writer text = writer_to_memory();
	const path_list *files = &unit->lines->files;

	for (size_t i = 0; i < files->count && budget_step(unit->file->budget); i++) {
		const uint8_t *md5 = files->items[i].md5;

		if (!md5 || memcmp(md5, unknown, sizeof(unknown)) == 0)
			continue;
		text.buffer.count = 0;
		unit_file_path(unit, i, &text);
		writer_char(&text, '\0');
		if (!writer_flush(&text) && strcmp(text.buffer.items, path) == 0)
			return md5;
	}
	return NULL;
}
