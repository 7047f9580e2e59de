/*
 * The differential flame graph. A frame is as wide as it is in both profiles together, so one
 * that vanished stays visible. Red grew, blue shrank, and grey is within noise.
 */
#pragma once

#include "analysis/diff.h"
#include "base/writer.h"

/* `title` is any text, or NULL. The caller flushes `out`. */
int diff_graph_svg(const struct diff *diff, const char *title, struct writer *out,
		   struct bd_error *error);
/* `page` is as in struct page_data. */
int diff_graph_html(const struct diff *diff, const char *title, const char *page,
		    struct writer *out, struct bd_error *error);
