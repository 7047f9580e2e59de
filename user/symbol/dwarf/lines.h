/* A unit's line table: the source position of each instruction, and the names of its files. */
#pragma once

#include "base/writer.h"
#include "symbol/dwarf/unit.h"

struct position {
	uint32_t file, line;
};

/* Reads the table if need be. False if it is damaged; a unit without one has no positions. */
bool unit_load_lines(struct dwarf_unit *unit);
void line_table_destroy(struct line_table *table);

/* These follow unit_load_lines(). */
bool unit_find_position(struct dwarf_unit *unit, uint64_t address, struct position *position);
/* Appends a file's path, with no terminator; nothing if there is no such file. */
void unit_file_path(struct dwarf_unit *unit, uint32_t file, struct writer *out);
/* The MD5 of the file with that path, or NULL. */
const uint8_t *unit_file_md5(struct dwarf_unit *unit, const char *path);
