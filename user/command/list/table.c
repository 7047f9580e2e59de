#include "command/list/table.h"

#include "command/common/message.h"
#include "command/common/terminal.h"

#define GAP 2

void list_table_deinit(struct list_table *table)
{
	strings_deinit(&table->texts);
	vec_free(&table->cells);
}

void list_table_add(struct list_table *table, const char *format, ...)
{
	char text[STRING_MAX];
	int id;

	FORMAT_ARGUMENTS(text, format);
	id = strings_intern(&table->texts, text);
	if (id < 0 || vec_push(&table->cells, id))
		table->error = -ENOMEM;
}

/* 0 for a column that is left out. `room` is what the columns before it leave. */
static int column_width(const struct list_table *table, size_t index, int room)
{
	const struct list_column *column = &table->columns[index];
	int width = 0;

	for (size_t at = index; at < table->cells.count; at += table->column_count) {
		int cell = text_width(strings_get(&table->texts, table->cells.items[at]));

		width = MAX(width, cell);
	}
	if (column->optional && !width)
		return 0;
	width = MAX(width, (int)strlen(column->title));
	return column->if_room && width > room ? 0 : width;
}

/* `cells` is NULL for the titles. */
static void print_row(const struct list_table *table, const int *widths, const string_id *cells)
{
	int padding = 0;

	for (size_t i = 0; i < table->column_count; i++) {
		const struct list_column *column = &table->columns[i];
		const char *text = column->title;
		int spare;

		if (!widths[i])
			continue;
		if (cells)
			text = cells[i] ? strings_get(&table->texts, cells[i]) : "-";
		spare = widths[i] - text_width(text);
		printf("%*s%s", padding + (column->to_right ? spare : 0), "", text);
		padding = GAP + (column->to_right ? 0 : spare);
	}
	putchar('\n');
}

int list_table_print(const struct list_table *table)
{
	int room = isatty(STDOUT_FILENO) ? (int)terminal_width(STDOUT_FILENO) : INT32_MAX;
	int widths[LIST_COLUMNS_MAX] = {0};

	if (table->error)
		return table->error;
	for (size_t i = 0; i < table->column_count; i++) {
		widths[i] = column_width(table, i, room);
		room -= widths[i] ? widths[i] + GAP : 0;
	}
	print_row(table, widths, NULL);
	for (size_t at = 0; at < table->cells.count; at += table->column_count)
		print_row(table, widths, &table->cells.items[at]);
	return 0;
}
