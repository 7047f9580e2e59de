/*
 * Which member of a struct each column of a recording holds. The encoder and the decoder both
 * follow these lists. Tables with text or with rows of varying length are coded by hand, and so are
 * samples, for speed: table.h names their columns.
 */
#pragma once

#include "recording/table.h"

enum coding {
	AS_PLAIN,
	AS_DELTA,
	AS_INDEX,
	AS_STRING, /* plain, and a row of the strings */
	AS_ENUM,   /* plain, but a value from a later version reads as 0 */
};

/* A list of these ends with a zeroed one. Fields that share a column follow each other in it. */
struct field {
	size_t offset, size;
	uint32_t column;
	enum coding coding;
	uint64_t most;
	bool optional; /* older recordings lack the column */
};

extern const struct field outcome_fields[], run_status_fields[], ledger_fields[], module_fields[],
	frame_fields[], task_fields[], loss_fields[], unseen_fields[], trace_fields[],
	run_coverage_fields[], coverage_fields[], chunk_fields[], traced_mapping_fields[];

void table_put_fields(struct table_writer *table, const struct field *fields, const void *row);
/* It leaves members without a column alone. References are read as the file's own row numbers. */
void table_get_fields(struct table_reader *table, const struct field *fields, void *row);
