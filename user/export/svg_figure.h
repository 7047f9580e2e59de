/*
 * A figure for a document: a title, flame graphs one below another, and a legend. It has no
 * script, and its size is bounded whatever the trees hold. Styles are in user/viewer/figure.css.
 */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/phrase.h"
#include "base/writer.h"

struct figure {
	struct writer body; /* held back, since the height is written first */
	int height;
	int legend_end;
};

struct frame_look {
	const char *name;
	const char *style;
	struct phrase note; /* at the right end, if there is room */
	char detail[160];   /* after the name, on hover */
};

/* Says how the node with that number looks. */
typedef void look_fn(const void *context, uint32_t node, struct frame_look *look);

void figure_init(struct figure *figure, const char *title);
void figure_deinit(struct figure *figure);

/* A line of text in one of the styles "note", "warning" and "heading". A long one wraps. */
void figure_line(struct figure *figure, const char *style, const char *format, ...) PRINTF_LIKE(3);
/* `widths` is by node, and none is greater than its parent's. Returns 0 or -ENOMEM. */
int figure_graph(struct figure *figure, const struct call_tree *tree, const double *widths,
		 look_fn *look, const void *context);
/* Adds an entry to the legend, which follows the last graph. */
void figure_key(struct figure *figure, const char *style, const char *meaning);

/* Returns 0 or -ENOMEM. */
int figure_write(struct figure *figure, const char *title, struct writer *out);
