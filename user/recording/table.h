/*
 * The payload of a block: some rows of a table, stored column by column. Like values compress
 * well together, and a later version can add a column that older readers pass over.
 */
#pragma once

#include "base/cursor.h"
#include "base/writer.h"

#define TABLE_COLUMNS 16
#define RECORDING_EVENTS_MAX 4096
#define RECORDING_DEPTH_MAX (1 << 20)

/* The columns that fields.c does not list. Add to the end of a list, and to docs/formats.md. */
enum {
	DESCRIPTION_RUN,
	DESCRIPTION_NAME,
	DESCRIPTION_UNIT,
	DESCRIPTION_PERIOD_IS_TIME,
	DESCRIPTION_PERIOD,
	DESCRIPTION_UNSEEN,
	DESCRIPTION_UNSEEN_IS_MEASURED,
	DESCRIPTION_OUTCOME,
	DESCRIPTION_COLLECTOR,
};

enum {
	STRINGS_TEXT = 0,
	CHUNKS_BYTES = 6,
};

enum {
	NAMES_FRAME,
	NAMES_COUNT,
	NAMES_NAME,
	NAMES_SYSTEM_NAME,
	NAMES_FILE,
	NAMES_LINE,
};

enum {
	STACKS_CUT,
	STACKS_SHARED,
	STACKS_BASE,
	STACKS_OWN,
	STACKS_FRAME,
};

enum {
	SAMPLES_TIME,
	SAMPLES_WEIGHT,
	SAMPLES_STACK,
	SAMPLES_TASK,
	SAMPLES_EVENT,
	SAMPLES_CPU,
	SAMPLES_SUMMED,
};

/* A heap's block has a sample's columns, and then this one. */
#define HEAP_LIFETIME (SAMPLES_SUMMED + 1)

enum {
	FREES_BLOCK,
	FREES_TIME,
};

/* The values of SAMPLES_SUMMED. */
enum {
	SUMMED_NOT,
	SUMMED_AS_WEIGHT, /* as many samples as the row weighs */
	SUMMED_COUNT,	  /* plus the number of samples */
};

struct table_writer {
	struct writer columns[TABLE_COLUMNS];
	uint64_t last[TABLE_COLUMNS];
};

void table_writer_init(struct table_writer *table);
void table_writer_deinit(struct table_writer *table);

void table_put(struct table_writer *table, size_t column, uint64_t value);
/* For a value near the column's previous one. */
void table_put_delta(struct table_writer *table, size_t column, uint64_t value);
/* For an index that is often one more than the highest so far. */
void table_put_index(struct table_writer *table, size_t column, uint32_t index);
void table_put_text(struct table_writer *table, size_t column, const char *text);
size_t table_size(const struct table_writer *table);
/* Writes the payload of `rows` rows, numbered from `first`, and empties the table. */
void table_finish(struct table_writer *table, uint64_t first, uint64_t rows, struct writer *out);

/* As with a cursor, a bad read gives zero and sets `failed`. */
struct table_reader {
	uint64_t row, end; /* the number of the row to read, and one past the last */
	struct cursor columns[TABLE_COLUMNS];
	uint64_t last[TABLE_COLUMNS];
	bool failed;
};

void table_open(struct table_reader *table, struct cursor payload);
/* Fails if the value is above `most`. */
uint64_t table_get(struct table_reader *table, size_t column, uint64_t most);
uint64_t table_get_delta(struct table_reader *table, size_t column);
uint64_t table_get_index(struct table_reader *table, size_t column);
const char *table_get_text(struct table_reader *table, size_t column);
