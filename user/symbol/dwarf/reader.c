#include "symbol/dwarf/reader.h"

#include "symbol/dwarf/scopes.h"

/*
 * The budget grows with the bytes that the file holds on disk, so a compression bomb or a sparse
 * file does not raise it. Real files use a small part of it, even if every address is asked for.
 */
#define BYTES_BASE (16 * MIB)
#define BYTES_PER_BYTE 64
#define BYTES_MAX (2 * GIB)
#define STEPS_PER_QUERY 100000

struct dwarf_reader {
	struct dwarf_file file, shared;
	struct budget budget;
	int64_t bytes_granted;
	span_index units;   /* each item is a unit's offset */
	struct map indexed; /* the offsets of the units that .debug_aranges covers */
	bool scanned;	    /* the other units are in `units` too */
	bool damaged;
	struct writer text;
};

bool has_dwarf(const struct elf_file *file)
{
	struct elf_section section;

	return elf_file_section(file, ".debug_info", &section) ||
	       elf_file_section(file, ".zdebug_info", &section);
}

static bool read_arange_set(struct dwarf_reader *reader, struct cursor *in,
			    const struct dwarf_encoding *encoding)
{
	uint16_t version = cursor_u16(in);
	uint64_t unit = cursor_uint(in, encoding->offset_size);
	size_t size = cursor_u8(in);

	if (cursor_u8(in) || version != 2 || (size != 4 && size != 8))
		return false;
	cursor_seek(in, ALIGN_UP(in->at, 2 * size));
	while (cursor_left(in) >= 2 * size) {
		struct pc_range range = {.start = cursor_uint(in, size)};

		range.end = range.start + cursor_uint(in, size);
		if (range_is_live(range) &&
		    !spans_add(&reader->units, &reader->budget, range, unit))
			return false;
	}
	return budget_take(&reader->budget, 64) && !map_put(&reader->indexed, unit, reader);
}

/* Where the index is damaged, the units that it leaves out are found by scanning. */
static void read_aranges(struct dwarf_reader *reader)
{
	for (uint64_t offset = 0; offset < reader->file.aranges.size;) {
		struct dwarf_encoding encoding;
		struct cursor in = view_table(&reader->file.aranges, offset, &encoding);

		if (in.failed || !read_arange_set(reader, &in, &encoding))
			break;
		offset += in.size;
	}
	spans_sort(&reader->units);
}

struct dwarf_reader *dwarf_reader_create(struct elf_file *file, struct elf_file *shared)
{
	struct dwarf_reader *reader = calloc(1, sizeof(*reader));
	uint64_t stored = elf_file_stored_size(file) + (shared ? elf_file_stored_size(shared) : 0);

	if (!reader)
		return NULL;
	reader->bytes_granted =
		MIN(BYTES_BASE + BYTES_PER_BYTE * MIN(stored, BYTES_MAX), BYTES_MAX);
	reader->budget = (struct budget){reader->bytes_granted / 2, reader->bytes_granted};
	reader->text = writer_to_memory();
	dwarf_file_init(&reader->file, file, &reader->budget);
	if (shared) {
		dwarf_file_init(&reader->shared, shared, &reader->budget);
		reader->file.shared = &reader->shared;
	}
	read_aranges(reader);
	reader->damaged = !unit_at(&reader->file, 0);
	return reader;
}

void dwarf_reader_destroy(struct dwarf_reader *reader)
{
	if (!reader)
		return;
	dwarf_file_deinit(&reader->file);
	dwarf_file_deinit(&reader->shared);
	vec_free(&reader->units);
	map_deinit(&reader->indexed);
	writer_deinit(&reader->text);
	free(reader);
}

struct unit_scan {
	struct dwarf_reader *reader;
	uint64_t unit;
};

static bool add_unit_range(void *context, struct pc_range range)
{
	struct unit_scan *scan = context;

	return spans_add(&scan->reader->units, &scan->reader->budget, range, scan->unit);
}

/* Clang writes no .debug_aranges, and its objects may be linked with others that have them. */
static void scan_units(struct dwarf_reader *reader)
{
	struct dwarf_file *file = &reader->file;

	while (dwarf_file_list_next(file))
		;
	reader->damaged |= file->listed != file->info.size;
	for (size_t i = 0; i < file->unit_starts.count; i++) {
		struct unit_scan scan = {reader, file->unit_starts.items[i].offset};
		struct dwarf_unit *unit;

		if (map_get(&reader->indexed, scan.unit))
			continue;
		unit = unit_at(file, scan.unit);
		reader->damaged |= !unit || !entry_ranges(unit, &unit->root, add_unit_range, &scan);
	}
	spans_sort(&reader->units);
	map_deinit(&reader->indexed);
	reader->scanned = true;
}

static struct dwarf_unit *unit_for(struct dwarf_reader *reader, uint64_t address)
{
	const struct span *span = spans_find(&reader->units, &reader->budget, address);
	struct dwarf_unit *unit;

	if (!span && !reader->scanned) {
		scan_units(reader);
		span = spans_find(&reader->units, &reader->budget, address);
	}
	if (!span)
		return NULL;
	unit = unit_at(&reader->file, span->item);
	if (unit && unit_load_lines(unit) && unit_load_scopes(unit))
		return unit;
	reader->damaged = true;
	return NULL;
}

/* Adds a function that is at `position`: `symbol` if there is one, and otherwise `scope`. */
static bool add_function(struct dwarf_reader *reader, struct dwarf_unit *unit, const char *symbol,
			 const struct dwarf_scope *scope, struct position position,
			 struct inline_chain *result)
{
	enum name_style style = NAME_LINKER;
	struct writer *text = &reader->text;
	size_t name_at;

	text->buffer.count = 0;
	unit_file_path(unit, position.file, text);
	writer_char(text, '\0');
	name_at = text->buffer.count;
	if (!symbol && !(scope && entry_name(unit, scope->entry, text, &style)))
		return false;
	writer_char(text, '\0');
	if (writer_flush(text))
		return false;
	inline_chain_add(result, symbol ? symbol : text->buffer.items + name_at, style,
			 text->buffer.items, position.line);
	return true;
}

static const char *symbol_for(struct dwarf_unit *unit, const struct dwarf_scope *function,
			      const struct linker_names *names)
{
	const char *described =
		names->alias_count && function ? entry_own_name(unit, function->entry) : NULL;

	return described ? alias_for(names, described) : names->best;
}

bool dwarf_reader_find(struct dwarf_reader *reader, uint64_t address,
		       const struct linker_names *names, struct inline_chain *result)
{
	const struct dwarf_scope *chain[INLINE_DEPTH_MAX] = {0};
	struct position position = {.file = UINT32_MAX};
	struct dwarf_unit *unit;
	size_t count;

	reader->budget.steps = MAX(reader->budget.steps, 0) + STEPS_PER_QUERY;
	unit = unit_for(reader, address);
	if (!unit)
		return false;
	unit_find_position(unit, address, &position);
	for (count = unit_find_scopes(unit, address, chain, ARRAY_SIZE(chain)); count > 1;
	     count--) {
		/* What was inlined into a function without a name would seem its caller's own. */
		if (!add_function(reader, unit, NULL, chain[count - 1], position, result))
			inline_chain_clear(result);
		position = chain[count - 1]->call;
	}
	if (add_function(reader, unit, symbol_for(unit, chain[0], names), chain[0], position,
			 result))
		return true;
	inline_chain_clear(result);
	return false;
}

const uint8_t *dwarf_reader_source_md5(struct dwarf_reader *reader, uint64_t address,
				       const char *path)
{
	struct dwarf_unit *unit;

	reader->budget.steps = MAX(reader->budget.steps, 0) + STEPS_PER_QUERY;
	unit = unit_for(reader, address);
	return unit ? unit_file_md5(unit, path) : NULL;
}

bool dwarf_reader_is_damaged(const struct dwarf_reader *reader)
{
	return reader->damaged;
}

size_t dwarf_reader_memory(const struct dwarf_reader *reader)
{
	return sizeof(*reader) + (reader->bytes_granted - reader->budget.bytes);
}
