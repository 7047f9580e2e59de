/* Formats one occurrence of an event for `backdraft trace`, as text or as a line of JSON. */
#pragma once

#include "backdraft.h"
#include "base/writer.h"
#include "command/common/terminal.h"

/* Turns CLOCK_MONOTONIC into the time of day. A zeroed one needs trace_clock_adjust(). */
struct trace_clock {
	int64_t offset;
	time_t second; /* that `text` shows */
	char text[16];
};

/* Follows a step of the wall clock. */
void trace_clock_adjust(struct trace_clock *clock);

void trace_format_heading(struct writer *out, const struct palette *colours);
void trace_format_text(struct writer *out, const struct bd_occurrence *occurrence,
		       struct trace_clock *clock, const struct palette *colours);
void trace_format_json(struct writer *out, const struct bd_occurrence *occurrence);
