/* The views of hardware trace in `backdraft report`: --aux, --aux-extract and --aux-records. */
#pragma once

#include "command/common/page.h"
#include "command/input/input.h"

/* Parse `aux_view_options` into a zeroed one. */
struct aux_view {
	bool threads, records;
	uint64_t stream; /* a tid plus one, or UINT64_MAX for what has no thread; 0 for none */
};

extern const struct cli_option aux_view_options[];

static inline int aux_view_count(const struct aux_view *view)
{
	return view->threads + view->records + !!view->stream;
}

/* Writes the one view that is chosen to standard output. */
int report_print_aux(const struct aux_view *view, const struct input *input,
		     struct bd_error *error);
