/*
 * Formats top's table as text: the summary and ledger lines, which the screen uses too, and the
 * whole refresh that is printed when the output is not a terminal.
 */
#pragma once

#include "base/writer.h"
#include "command/top/table.h"

struct top_line {
	char text[256];
};

/* "4,985 samples in the last 5.00 s, 1.00 CPUs" */
struct top_line top_summary(const struct top_table *table);
/* The event's ledger since the start, and the quality of the table's stacks. Terser to fit. */
struct top_line top_ledger(const struct top_table *table, size_t width);

/* The first `limit` functions of each event. Returns 0 or -ENOMEM. */
int top_write_refresh(struct writer *out, const struct top_snapshot *snapshot,
		      const struct top_query *query, size_t limit);
