/* What attributes point to: strings, other entries and address ranges. */
#include <dwarf.h>

#include "symbol/dwarf/unit.h"

/* Enough for any one item of a range list. */
#define RANGE_BYTES 32

/* Item `index` of the array of `size`-byte numbers that a field of the unit's root points to. */
static bool read_indexed(struct dwarf_unit *unit, struct debug_section *section, enum field base,
			 uint64_t index, size_t size, uint64_t *number)
{
	const struct dwarf_value *start = &unit->root.fields[base];
	struct cursor in = debug_section_view(section, start->number + index * size, size);

	*number = cursor_uint(&in, size);
	return start->form && !in.failed;
}

const char *value_string(struct dwarf_unit *unit, const struct dwarf_value *value)
{
	struct dwarf_file *file = unit->file;
	uint64_t offset;

	switch (value->form) {
	case DW_FORM_string:
		return value->text;
	case DW_FORM_strp:
		return debug_section_string(&file->str, value->number);
	case DW_FORM_line_strp:
		return debug_section_string(&file->line_str, value->number);
	case DW_FORM_GNU_strp_alt:
		return file->shared ? debug_section_string(&file->shared->str, value->number)
				    : NULL;
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
		if (!read_indexed(unit, &file->str_offsets, FIELD_STRINGS_BASE, value->number,
				  unit->encoding.offset_size, &offset))
			return NULL;
		return debug_section_string(&file->str, offset);
	default:
		return NULL;
	}
}

struct dwarf_unit *value_reference(struct dwarf_unit *unit, const struct dwarf_value *value,
				   uint64_t *offset)
{
	struct dwarf_file *file = NULL;

	*offset = value->number;
	if (value->form >= DW_FORM_ref1 && value->form <= DW_FORM_ref_udata)
		return unit;
	if (value->form == DW_FORM_ref_addr)
		file = unit->file;
	else if (value->form == DW_FORM_GNU_ref_alt)
		file = unit->file->shared;
	unit = file ? unit_around(file, value->number) : NULL;
	if (unit)
		*offset -= unit->offset;
	return unit;
}

/* 0, which is never live, if the table is damaged. */
static uint64_t indexed_address(struct dwarf_unit *unit, uint64_t index)
{
	uint64_t address;

	return read_indexed(unit, &unit->file->addr, FIELD_ADDRESSES_BASE, index,
			    unit->encoding.address_size, &address)
		       ? address
		       : 0;
}

static bool is_indexed_address(const struct dwarf_value *value)
{
	return value->form == DW_FORM_addrx || value->form == DW_FORM_GNU_addr_index ||
	       (value->form >= DW_FORM_addrx1 && value->form <= DW_FORM_addrx4);
}

static uint64_t value_address(struct dwarf_unit *unit, const struct dwarf_value *value)
{
	return is_indexed_address(value) ? indexed_address(unit, value->number) : value->number;
}

struct range_list {
	struct dwarf_unit *unit;
	uint64_t base;
	bool discarded; /* the base is that of discarded code */
};

static void set_base(struct range_list *list, uint64_t base)
{
	list->base = base;
	list->discarded = !range_is_live((struct pc_range){base, base + 2});
}

static struct pc_range from_base(const struct range_list *list, struct pc_range range)
{
	return list->discarded
		       ? (struct pc_range){0}
		       : (struct pc_range){list->base + range.start, list->base + range.end};
}

/* One item of .debug_ranges. False at the end. */
static bool next_old_range(struct range_list *list, struct cursor *in, struct pc_range *range)
{
	size_t size = list->unit->encoding.address_size;
	uint64_t start = cursor_uint(in, size), end = cursor_uint(in, size);

	if (start == UINT64_MAX >> (64 - 8 * size))
		set_base(list, end);
	else
		*range = from_base(list, (struct pc_range){start, end});
	/* A base of 0 is also how a list goes back to absolute addresses. */
	list->discarded &= list->base != 0;
	return start || end;
}

/* One item of .debug_rnglists. False at the end. */
static bool next_range(struct range_list *list, struct cursor *in, struct pc_range *range)
{
	size_t size = list->unit->encoding.address_size;
	uint8_t kind = cursor_u8(in);

	switch (kind) {
	case DW_RLE_end_of_list:
		return false;
	case DW_RLE_base_addressx:
		set_base(list, indexed_address(list->unit, cursor_uleb(in)));
		break;
	case DW_RLE_base_address:
		set_base(list, cursor_uint(in, size));
		break;
	case DW_RLE_offset_pair:
		range->start = cursor_uleb(in);
		range->end = cursor_uleb(in);
		*range = from_base(list, *range);
		break;
	case DW_RLE_startx_endx:
	case DW_RLE_startx_length:
		range->start = indexed_address(list->unit, cursor_uleb(in));
		range->end = kind == DW_RLE_startx_endx
				     ? indexed_address(list->unit, cursor_uleb(in))
				     : range->start + cursor_uleb(in);
		break;
	case DW_RLE_start_end:
	case DW_RLE_start_length:
		range->start = cursor_uint(in, size);
		range->end = kind == DW_RLE_start_end ? cursor_uint(in, size)
						      : range->start + cursor_uleb(in);
		break;
	default:
		cursor_fail(in);
	}
	return true;
}

static bool listed_ranges(struct dwarf_unit *unit, const struct dwarf_value *value, range_fn *add,
			  void *context)
{
	struct range_list list = {unit, value_address(unit, &unit->root.fields[FIELD_LOW_PC]),
				  false};
	bool old = unit->encoding.version < 5, more = true;
	struct debug_section *section = old ? &unit->file->ranges : &unit->file->rnglists;
	uint64_t offset = value->number;

	if (value->form == DW_FORM_rnglistx) {
		if (!read_indexed(unit, section, FIELD_RANGES_BASE, value->number,
				  unit->encoding.offset_size, &offset))
			return false;
		offset += unit->root.fields[FIELD_RANGES_BASE].number;
	}
	while (more) {
		struct cursor in = debug_section_view(section, offset, RANGE_BYTES);
		struct pc_range range = {0};

		more = old ? next_old_range(&list, &in, &range) : next_range(&list, &in, &range);
		if (in.failed || !budget_step(unit->file->budget) ||
		    (more && range_is_live(range) && !add(context, range)))
			return false;
		offset += in.at;
	}
	return true;
}

bool entry_ranges(struct dwarf_unit *unit, const struct dwarf_entry *entry, range_fn *add,
		  void *context)
{
	const struct dwarf_value *low = &entry->fields[FIELD_LOW_PC],
				 *high = &entry->fields[FIELD_HIGH_PC];
	struct pc_range range;

	if (entry->fields[FIELD_RANGES].form)
		return listed_ranges(unit, &entry->fields[FIELD_RANGES], add, context);
	if (!low->form || !high->form)
		return true;
	range = (struct pc_range){value_address(unit, low), value_address(unit, high)};
	if (high->form != DW_FORM_addr && !is_indexed_address(high))
		range.end += range.start;
	return !range_is_live(range) || add(context, range);
}
