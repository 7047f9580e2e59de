#include "recording/table.h"

void table_writer_init(struct table_writer *table)
{
	for (size_t i = 0; i < TABLE_COLUMNS; i++) {
		table->columns[i] = writer_to_memory();
		table->last[i] = 0;
	}
}

void table_writer_deinit(struct table_writer *table)
{
	for (size_t i = 0; i < TABLE_COLUMNS; i++)
		writer_deinit(&table->columns[i]);
}

void table_put(struct table_writer *table, size_t column, uint64_t value)
{
	writer_uleb(&table->columns[column], value);
}

void table_put_delta(struct table_writer *table, size_t column, uint64_t value)
{
	uint64_t delta = value - table->last[column];

	table_put(table, column, (delta << 1) ^ -(delta >> 63));
	table->last[column] = value;
}

void table_put_index(struct table_writer *table, size_t column, uint32_t index)
{
	table_put(table, column, index == table->last[column] ? 0 : index + 1ULL);
	table->last[column] = MAX(table->last[column], index + 1ULL);
}

void table_put_text(struct table_writer *table, size_t column, const char *text)
{
	writer_bytes(&table->columns[column], text, strlen(text) + 1);
}

size_t table_size(const struct table_writer *table)
{
	size_t size = 0;

	for (size_t i = 0; i < TABLE_COLUMNS; i++)
		size += table->columns[i].buffer.count;
	return size;
}

void table_finish(struct table_writer *table, uint64_t first, uint64_t rows, struct writer *out)
{
	size_t left = table_size(table);

	writer_uleb(out, first);
	writer_uleb(out, rows);
	for (size_t i = 0; i < TABLE_COLUMNS; i++) {
		struct writer *column = &table->columns[i];

		if (!out->error)
			out->error = column->error;
		if (left) {
			writer_uleb(out, column->buffer.count);
			writer_bytes(out, column->buffer.items, column->buffer.count);
		}
		left -= column->buffer.count;
		column->buffer.count = 0;
		table->last[i] = 0;
	}
}

void table_open(struct table_reader *table, struct cursor payload)
{
	memset(table, 0, sizeof(*table));
	table->row = cursor_uleb(&payload);
	table->end = table->row + cursor_uleb(&payload);
	for (size_t i = 0; i < TABLE_COLUMNS && cursor_left(&payload); i++)
		table->columns[i] = cursor_slice(&payload, cursor_uleb(&payload));
	table->failed =
		payload.failed || table->end - table->row > payload.size || table->row > INT64_MAX;
}

uint64_t table_get(struct table_reader *table, size_t column, uint64_t most)
{
	uint64_t value = cursor_uleb(&table->columns[column]);

	table->failed |= table->columns[column].failed || value > most;
	return table->failed ? 0 : value;
}

uint64_t table_get_delta(struct table_reader *table, size_t column)
{
	uint64_t coded = table_get(table, column, UINT64_MAX);

	return table->last[column] += (coded >> 1) ^ -(coded & 1);
}

uint64_t table_get_index(struct table_reader *table, size_t column)
{
	uint64_t coded = table_get(table, column, UINT32_MAX);
	uint64_t index = coded ? coded - 1 : table->last[column];

	table->last[column] = MAX(table->last[column], index + 1);
	return index;
}

const char *table_get_text(struct table_reader *table, size_t column)
{
	const char *text = cursor_string(&table->columns[column]);

	table->failed |= table->columns[column].failed;
	return text;
}
