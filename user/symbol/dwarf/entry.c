/* Abbreviations, and the entries that they describe. */
#include <dwarf.h>

#include "symbol/dwarf/unit.h"

#define ABBREVIATION_BYTES KIB
#define SHORT_ENTRY KIB
#define LONG_ENTRY (64 * KIB)

struct attribute {
	int64_t constant; /* of DW_FORM_implicit_const */
	uint32_t form;
	enum field field;
};

struct abbreviation {
	uint64_t code;
	uint32_t tag, first, count;
	bool has_children;
};

struct abbreviations {
	VEC(struct abbreviation) items;
	VEC(struct attribute) attributes;
	uint64_t next; /* in .debug_abbrev */
	bool ended;
};

struct abbreviations *abbreviations_at(struct dwarf_file *file, uint64_t offset)
{
	struct abbreviations *table = map_get(&file->abbreviations, offset);

	if (table || !budget_take(file->budget, KIB))
		return table;
	table = calloc(1, sizeof(*table));
	if (!table || map_put(&file->abbreviations, offset, table)) {
		free(table);
		return NULL;
	}
	table->next = offset;
	return table;
}

void abbreviations_destroy(struct abbreviations *table)
{
	vec_free(&table->items);
	vec_free(&table->attributes);
	free(table);
}

static enum field field_for(uint64_t attribute)
{
	static const struct {
		uint16_t attribute, field;
	} fields[] = {
		{DW_AT_name, FIELD_NAME},
		{DW_AT_linkage_name, FIELD_LINKAGE_NAME},
		{DW_AT_MIPS_linkage_name, FIELD_LINKAGE_NAME},
		{DW_AT_abstract_origin, FIELD_ORIGIN},
		{DW_AT_specification, FIELD_ORIGIN},
		{DW_AT_declaration, FIELD_DECLARATION},
		{DW_AT_low_pc, FIELD_LOW_PC},
		{DW_AT_high_pc, FIELD_HIGH_PC},
		{DW_AT_ranges, FIELD_RANGES},
		{DW_AT_call_file, FIELD_CALL_FILE},
		{DW_AT_call_line, FIELD_CALL_LINE},
		{DW_AT_stmt_list, FIELD_LINES},
		{DW_AT_comp_dir, FIELD_DIRECTORY},
		{DW_AT_str_offsets_base, FIELD_STRINGS_BASE},
		{DW_AT_addr_base, FIELD_ADDRESSES_BASE},
		{DW_AT_GNU_addr_base, FIELD_ADDRESSES_BASE},
		{DW_AT_rnglists_base, FIELD_RANGES_BASE},
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (fields[i].attribute == attribute)
			return fields[i].field;
	}
	return FIELD_IGNORED;
}

static bool parse_next(struct dwarf_file *file, struct abbreviations *table)
{
	struct cursor in = debug_section_view(&file->abbrev, table->next, ABBREVIATION_BYTES);
	struct abbreviation parsed = {.code = cursor_uleb(&in), .first = table->attributes.count};

	if (!parsed.code)
		return false;
	parsed.tag = cursor_uleb(&in);
	parsed.has_children = cursor_u8(&in);
	for (;; parsed.count++) {
		struct attribute attribute = {.field = field_for(cursor_uleb(&in))};

		attribute.form = cursor_uleb(&in);
		if (!attribute.form)
			break;
		if (attribute.form == DW_FORM_implicit_const)
			attribute.constant = cursor_sleb(&in);
		if (!budget_push(file->budget, &table->attributes, attribute))
			return false;
	}
	table->next += in.at;
	return !in.failed && parsed.tag && budget_push(file->budget, &table->items, parsed);
}

static const struct abbreviation *find_abbreviation(struct dwarf_unit *unit, uint64_t code)
{
	struct abbreviations *table = unit->abbreviations;

	/* Compilers number them from 1. */
	if (code - 1 < table->items.count && table->items.items[code - 1].code == code)
		return &table->items.items[code - 1];
	for (size_t i = 0; budget_step(unit->file->budget); i++) {
		if (i == table->items.count && (table->ended || !parse_next(unit->file, table))) {
			table->ended = true;
			break;
		}
		if (table->items.items[i].code == code)
			return &table->items.items[i];
	}
	return NULL;
}

/* The size of a form that is a plain number, or 0. */
static size_t fixed_size(const struct dwarf_encoding *encoding, uint32_t form)
{
	static const uint8_t sizes[] = {
		[DW_FORM_data1] = 1,	[DW_FORM_ref1] = 1,	[DW_FORM_flag] = 1,
		[DW_FORM_strx1] = 1,	[DW_FORM_addrx1] = 1,	[DW_FORM_data2] = 2,
		[DW_FORM_ref2] = 2,	[DW_FORM_strx2] = 2,	[DW_FORM_addrx2] = 2,
		[DW_FORM_strx3] = 3,	[DW_FORM_addrx3] = 3,	[DW_FORM_data4] = 4,
		[DW_FORM_ref4] = 4,	[DW_FORM_strx4] = 4,	[DW_FORM_addrx4] = 4,
		[DW_FORM_ref_sup4] = 4, [DW_FORM_data8] = 8,	[DW_FORM_ref8] = 8,
		[DW_FORM_ref_sig8] = 8, [DW_FORM_ref_sup8] = 8,
	};

	switch (form) {
	case DW_FORM_addr:
		return encoding->address_size;
	case DW_FORM_ref_addr:
		return encoding->version == 2 ? encoding->address_size : encoding->offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return encoding->offset_size;
	default:
		return form < ARRAY_SIZE(sizes) ? sizes[form] : 0;
	}
}

static void read_variable(struct cursor *in, struct dwarf_value *value)
{
	switch (value->form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		break;
	case DW_FORM_string:
		value->text = cursor_string(in);
		break;
	case DW_FORM_sdata:
		value->number = cursor_sleb(in);
		break;
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		value->number = cursor_uleb(in);
		break;
	case DW_FORM_data16:
		cursor_take(in, 16);
		break;
	case DW_FORM_block1:
		cursor_take(in, cursor_u8(in));
		break;
	case DW_FORM_block2:
		cursor_take(in, cursor_u16(in));
		break;
	case DW_FORM_block4:
		cursor_take(in, cursor_u32(in));
		break;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		cursor_take(in, cursor_uleb(in));
		break;
	default:
		cursor_fail(in);
	}
}

struct dwarf_value read_value(struct cursor *in, const struct dwarf_encoding *encoding,
			      uint32_t form)
{
	struct dwarf_value value = {.form = form == DW_FORM_indirect ? cursor_uleb(in) : form};

	/* Constant sizes, so that the reads compile to loads. */
	switch (fixed_size(encoding, value.form)) {
	case 0:
		read_variable(in, &value);
		break;
	case 1:
		value.number = cursor_u8(in);
		break;
	case 2:
		value.number = cursor_u16(in);
		break;
	case 3:
		value.number = cursor_uint(in, 3);
		break;
	case 4:
		value.number = cursor_u32(in);
		break;
	default:
		value.number = cursor_u64(in);
	}
	return value;
}

bool read_entry(struct dwarf_unit *unit, struct cursor *in, struct dwarf_entry *entry)
{
	const struct abbreviation *abbreviation;
	uint64_t code = cursor_uleb(in);

	entry->tag = 0;
	entry->has_children = false;
	for (size_t i = 0; i < FIELD_COUNT; i++)
		entry->fields[i].form = entry->fields[i].number = 0;
	if (in->failed || !budget_step(unit->file->budget))
		return false;
	if (!code)
		return true;
	abbreviation = find_abbreviation(unit, code);
	if (!abbreviation)
		return false;
	entry->tag = abbreviation->tag;
	entry->has_children = abbreviation->has_children;
	unit->file->budget->steps -= abbreviation->count;
	for (uint32_t i = 0; i < abbreviation->count; i++) {
		const struct attribute *attribute =
			&unit->abbreviations->attributes.items[abbreviation->first + i];
		struct dwarf_value value = read_value(in, &unit->encoding, attribute->form);

		value.number += attribute->constant;
		entry->fields[attribute->field] = value;
	}
	return !in->failed;
}

bool read_entry_at(struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *entry)
{
	if (offset < unit->header_size || offset >= unit->size)
		return false;
	/* Its size is unknown until it is parsed, and the rest of the unit may never be needed. */
	for (uint64_t size = SHORT_ENTRY; size <= LONG_ENTRY; size *= 64) {
		struct cursor in = debug_section_view(&unit->file->info, unit->offset + offset,
						      MIN(size, unit->size - offset));

		if (read_entry(unit, &in, entry))
			return true;
	}
	return false;
}
