/* A table on standard output, aligned and safe for a terminal whatever its cells hold. */
#pragma once

#include "base/strings.h"

#define LIST_COLUMNS_MAX 16

struct list_column {
	const char *title;
	bool to_right;
	bool optional; /* left out when no row fills it */
	bool if_room;  /* left out when it would pass the terminal's edge */
};

struct list_table {
	const struct list_column *columns;
	size_t column_count;
	struct strings texts;
	VEC(string_id) cells;
	int error;
};

void list_table_deinit(struct list_table *table);
/* Fills the next cell, row by row. An empty one is shown as "-". */
void list_table_add(struct list_table *table, const char *format, ...) PRINTF_LIKE(2);
/* Prints nothing, and returns -ENOMEM, if a cell could not be added. */
int list_table_print(const struct list_table *table);
