/*
 * Parses the structure of DWARF: a file's sections, their compilation units, and the debugging
 * information entries (DIEs) of a unit.
 */
#pragma once

#include "base/map.h"
#include "symbol/dwarf/section.h"

struct dwarf_file {
	union {
		struct {
			struct debug_section info, abbrev, aranges, line, str, line_str,
				str_offsets, addr, ranges, rnglists;
		};
		struct debug_section sections[10];
	};
	struct budget *budget;
	struct dwarf_file *shared; /* what dwz moved out, or NULL */
	struct map units;	   /* by offset */
	struct map abbreviations;  /* tables, by offset */
	VEC(struct { uint64_t offset; }) unit_starts;
	uint64_t listed; /* where the units in `unit_starts` end */
};

/* An attribute as it is stored. Its form is 0 if the entry lacks it. */
struct dwarf_value {
	uint32_t form;
	uint64_t number;
	const char *text; /* of DW_FORM_string */
};

/* The attributes of an entry that matter here. */
enum field {
	FIELD_IGNORED,
	FIELD_NAME,
	FIELD_LINKAGE_NAME,
	FIELD_ORIGIN, /* the abstract instance, or the declaration */
	FIELD_DECLARATION,
	FIELD_LOW_PC,
	FIELD_HIGH_PC,
	FIELD_RANGES,
	FIELD_CALL_FILE,
	FIELD_CALL_LINE,
	FIELD_LINES,
	FIELD_DIRECTORY,
	FIELD_STRINGS_BASE,
	FIELD_ADDRESSES_BASE,
	FIELD_RANGES_BASE,
	FIELD_COUNT,
};

struct dwarf_entry {
	uint32_t tag; /* 0 ends a list of children */
	bool has_children;
	struct dwarf_value fields[FIELD_COUNT];
};

/* What the sizes of forms depend on. */
struct dwarf_encoding {
	uint16_t version;
	uint8_t offset_size, address_size;
};

struct dwarf_unit {
	struct dwarf_file *file;
	struct dwarf_encoding encoding;
	uint64_t offset, size; /* in .debug_info, with the header */
	uint32_t header_size;
	struct abbreviations *abbreviations;
	struct dwarf_entry root;
	/* Each is read when first needed. */
	struct scope_tree *scopes;
	struct line_table *lines;
};

void dwarf_file_init(struct dwarf_file *file, struct elf_file *elf, struct budget *budget);
void dwarf_file_deinit(struct dwarf_file *file);

/* A cursor over a table that opens with its length, from just past that. */
struct cursor view_table(struct debug_section *section, uint64_t offset,
			 struct dwarf_encoding *encoding);

/* Adds the next unit to `unit_starts`. False at the end, or where the section is damaged. */
bool dwarf_file_list_next(struct dwarf_file *file);
/* These give NULL for damage. */
struct dwarf_unit *unit_at(struct dwarf_file *file, uint64_t offset);
struct dwarf_unit *unit_around(struct dwarf_file *file, uint64_t offset);

/* entry.c */

/* Abbreviations are parsed only as far as they are used. NULL without memory. */
struct abbreviations *abbreviations_at(struct dwarf_file *file, uint64_t offset);
void abbreviations_destroy(struct abbreviations *table);

/* Fails the cursor on a form that is unknown. */
struct dwarf_value read_value(struct cursor *in, const struct dwarf_encoding *encoding,
			      uint32_t form);
bool read_entry(struct dwarf_unit *unit, struct cursor *in, struct dwarf_entry *entry);
/* `offset` counts from the start of the unit. */
bool read_entry_at(struct dwarf_unit *unit, uint64_t offset, struct dwarf_entry *entry);

/* value.c */

struct pc_range {
	uint64_t start, end;
};

typedef bool range_fn(void *context, struct pc_range range);

/* NULL unless the value is a string that can be found. */
const char *value_string(struct dwarf_unit *unit, const struct dwarf_value *value);
/* The unit that a reference leads to, or NULL, and the offset within it. */
struct dwarf_unit *value_reference(struct dwarf_unit *unit, const struct dwarf_value *value,
				   uint64_t *offset);
/*
 * Calls `add` for each address range of the entry, except those that the linker discarded. Returns
 * false on damage, or if `add` does.
 */
bool entry_ranges(struct dwarf_unit *unit, const struct dwarf_entry *entry, range_fn *add,
		  void *context);

/* Linkers move discarded code to address 0, or to the very top. */
static inline bool range_is_live(struct pc_range range)
{
	return range.start > 1 && range.start < range.end;
}

/* span.c */

struct span {
	uint64_t start, end;
	uint64_t reach; /* the greatest end of this span and those before it */
	uint64_t item;
};

typedef VEC(struct span) span_index; /* a zeroed one is empty */

static inline bool spans_add(span_index *spans, struct budget *budget, struct pc_range range,
			     uint64_t item)
{
	return budget_push(budget, spans, (struct span){range.start, range.end, 0, item});
}

/* After adding, and before finding. */
void spans_sort(span_index *spans);
/* The span around `address` that starts last; the lowest item among equals. Or NULL. */
const struct span *spans_find(const span_index *spans, struct budget *budget, uint64_t address);
