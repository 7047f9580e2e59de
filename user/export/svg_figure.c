#include "export/svg_figure.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

#define FIGURE_WIDTH 1000
#define MARGIN 16
#define GRAPH_WIDTH (FIGURE_WIDTH - 2 * MARGIN)
#define ROW_HEIGHT 17
#define LINE_HEIGHT 18
#define COLUMN_WIDTH 6.63 /* of the widest of the monospaced fonts, at 11px */

/* These bound a graph's size. The narrowest frames are the first to go. */
#define MOST_FRAMES 1500
#define MOST_ROWS 100
#define NARROWEST 1.5
/* Frames too narrow for a name are drawn up to SPIRE_ROWS above the highest that has one. */
#define NAMED_WIDTH 30
#define SPIRE_ROWS 14
#define HOVER_COLUMNS 200
#define LINE_COLUMNS 150

static const unsigned char style_sheet[] = {
#include "figure.css.bytes"
};

/* A node that is drawn. */
struct box {
	const struct call_node *node;
	const char *name;
	double weight;
	double start, filled; /* in weight: its left edge, and how much its drawn children take */
	double hidden;	      /* the weight of its children that are not drawn */
};

struct graph {
	VEC(struct box) boxes; /* row by row, from the root */
	const double *widths;  /* by node */
	uint32_t *box_of;      /* by node; 0 for the root, and for nodes that are not drawn */
	double scale;	       /* pixels to a unit of weight */
	uint32_t row_limit;
	int bottom;
};

static void graph_deinit(struct graph *graph)
{
	vec_free(&graph->boxes);
	free(graph->box_of);
}

static void write_character(struct writer *out, const char *text, struct text_character character)
{
	if (*text == '<')
		writer_text(out, "&lt;");
	else if (*text == '>')
		writer_text(out, "&gt;");
	else if (*text == '&')
		writer_text(out, "&amp;");
	else if (character.code == 0xfffd) /* also what XML does not allow */
		writer_text(out, "\uFFFD");
	else
		writer_bytes(out, text, character.size);
}

/* Writes clean UTF-8 as character data. If it is wider than `columns`, it ends in an ellipsis. */
static void svg_write_text(struct writer *out, const char *text, size_t columns)
{
	bool cut = (size_t)text_width(text) > columns;

	for (size_t used = cut; *text;) {
		struct text_character character = text_character_at(text);

		used += character.width;
		if (used > columns)
			break;
		write_character(out, text, character);
		text += character.size;
	}
	if (cut)
		writer_text(out, "…");
}

/*
 * The length of "std::sort::", "java.util.", PHP's "Shop\" or Ruby's "block in Shop::" at the start
 * of a name. It needs no escaping.
 */
static size_t scope_length(const char *name)
{
	const char *marks = text_starts_with(name, "block ") ? "_: ()" : "_:./\\";
	size_t length = 0;

	for (const char *at = name; *at && isascii(*at) && (isalnum(*at) || strchr(marks, *at));
	     at++) {
		if (text_starts_with(at, "::") && at[2])
			length = at - name + 2;
		else if ((*at == '\\' && at[1]) ||
			 (*at == '.' && ((at[1] >= 'A' && at[1] <= 'Z') || at[1] == '(')))
			length = at - name + 1;
	}
	return length;
}

/* A function's name gives up its namespace or class first, as in the viewer. */
static void svg_write_name(struct writer *out, const char *name, size_t columns)
{
	size_t scope = scope_length(name);

	if (scope && columns > 1 && (size_t)text_width(name) > columns) {
		size_t kept = columns - 1 - MIN(columns - 1, (size_t)text_width(name + scope));

		writer_bytes(out, name, kept);
		writer_text(out, "…");
		name += scope;
		columns -= kept + 1;
	}
	svg_write_text(out, name, columns);
}

static void write_line(struct figure *figure, const char *style, const char *text, size_t columns)
{
	figure->height += LINE_HEIGHT;
	writer_printf(&figure->body, "<text class=\"%s\" x=\"%d\" y=\"%d\">", style, MARGIN,
		      figure->height - 4);
	svg_write_text(&figure->body, text, columns);
	writer_text(&figure->body, "</text>\n");
}

void figure_init(struct figure *figure, const char *title)
{
	*figure = (struct figure){.body = writer_to_memory(), .height = MARGIN};
	write_line(figure, "title", title, 100);
	figure->height += 2;
}

void figure_deinit(struct figure *figure)
{
	writer_deinit(&figure->body);
}

void figure_line(struct figure *figure, const char *style, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	if (!text) {
		figure->body.error = -ENOMEM;
		return;
	}
	if (strcmp(style, "heading") == 0)
		figure->height += 10;
	for (char *line = text, *rest; line; line = rest) {
		rest = strlen(line) > LINE_COLUMNS ? memrchr(line, ' ', LINE_COLUMNS) : NULL;
		if (rest)
			*rest++ = '\0';
		write_line(figure, style, line, LINE_COLUMNS);
	}
}

/* A parent weighs at least as much as its child, so it sorts first. */
static int compare_by_weight(const void *left, const void *right)
{
	const struct box *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->node, b->node);
}

static int compare_by_place(const void *left, const void *right)
{
	const struct box *a = left, *b = right;

	return COMPARE(a->node->depth, b->node->depth) ?: COMPARE(b->weight, a->weight) ?: strcmp(a->name, b->name) ?: COMPARE(a->node, b->node);
}

static int choose_boxes(struct graph *graph, const struct call_tree *tree)
{
	vec_for_each(node, &tree->nodes) {
		if (graph->widths[node - tree->nodes.items] * graph->scale >= NAMED_WIDTH)
			graph->row_limit = MAX(graph->row_limit, node->depth + SPIRE_ROWS);
	}
	graph->row_limit = MIN(graph->row_limit, MOST_ROWS);
	vec_for_each(node, &tree->nodes) {
		struct box box = {.node = node, .weight = graph->widths[node - tree->nodes.items]};

		if (node->depth < graph->row_limit && box.weight * graph->scale >= NARROWEST &&
		    vec_push(&graph->boxes, box))
			return -ENOMEM;
	}
	vec_sort(&graph->boxes, compare_by_weight);
	graph->boxes.count = MIN(graph->boxes.count, MOST_FRAMES);
	return 0;
}

static void place_boxes(struct graph *graph, const struct call_tree *tree)
{
	vec_sort(&graph->boxes, compare_by_place);
	for (size_t i = 1; i < graph->boxes.count; i++) {
		struct box *box = &graph->boxes.items[i];
		struct box *parent = &graph->boxes.items[graph->box_of[box->node->parent]];

		graph->box_of[box->node - tree->nodes.items] = i;
		box->start = parent->start + parent->filled;
		parent->filled += box->weight;
	}
	for (size_t i = 1; i < tree->nodes.count; i++) {
		const struct call_node *node = &tree->nodes.items[i];

		if (!graph->box_of[i] && (!node->parent || graph->box_of[node->parent]))
			graph->boxes.items[graph->box_of[node->parent]].hidden += graph->widths[i];
	}
}

static void write_name(struct writer *out, const struct frame_look *look, long x, long width, int y)
{
	size_t columns = width > 7 ? (size_t)((double)(width - 7) / COLUMN_WIDTH) : 0;
	size_t name_width = text_width(look->name);

	if (columns < MIN(4, name_width))
		return;
	writer_printf(out, "<text x=\"%ld\" y=\"%d\">", x + 4, y + 12);
	svg_write_name(out, look->name, columns);
	writer_text(out, "</text>");
	if (*look->note.text && columns >= name_width + strlen(look->note.text) + 3) {
		writer_printf(out, "<text class=\"share end\" x=\"%ld\" y=\"%d\">", x + width - 4,
			      y + 12);
		svg_write_text(out, look->note.text, columns);
		writer_text(out, "</text>");
	}
}

/* Edges fall on whole pixels, which keeps them sharp. */
static void write_frame(struct writer *out, const struct graph *graph,
			const struct frame_look *look, double start, double weight, uint32_t depth)
{
	long x = MARGIN + lround(start * graph->scale);
	long width = MARGIN + lround((start + weight) * graph->scale) - x - 1;
	int y = graph->bottom - (int)(depth + 1) * ROW_HEIGHT;

	writer_text(out, "<g><title>");
	svg_write_text(out, look->name, HOVER_COLUMNS);
	svg_write_text(out, look->detail, SIZE_MAX);
	writer_printf(out,
		      "</title><rect class=\"%s\" x=\"%ld\" y=\"%d\" width=\"%ld\" height=\"%d\" "
		      "rx=\"2\"/>",
		      look->style, x, y, MAX(width, 1), ROW_HEIGHT - 1);
	write_name(out, look, x, width, y);
	writer_text(out, "</g>\n");
}

static bool shows_hidden(const struct graph *graph, const struct box *box)
{
	return box->hidden * graph->scale >= NARROWEST;
}

static void write_hidden(struct writer *out, const struct graph *graph, const struct box *box)
{
	struct frame_look look = {.name = "", .style = "rest"};

	snprintf(look.detail, sizeof(look.detail), "frames too %s to draw (%s)",
		 box->node->depth + 1 < graph->row_limit ? "narrow" : "deep",
		 phrase_share(box->hidden * graph->scale, GRAPH_WIDTH).text);
	write_frame(out, graph, &look, box->start + box->filled, box->hidden, box->node->depth + 1);
}

int figure_graph(struct figure *figure, const struct call_tree *tree, const double *widths,
		 look_fn *look_of, const void *context)
{
	CLEANUP(graph_deinit) struct graph graph = {.widths = widths};
	struct frame_look look;
	uint32_t rows = 0;

	if (!(widths[0] > 0))
		return 0;
	graph.scale = GRAPH_WIDTH / widths[0];
	graph.box_of = calloc(tree->nodes.count, sizeof(*graph.box_of));
	if (!graph.box_of || choose_boxes(&graph, tree))
		return -ENOMEM;
	if (!graph.boxes.items)
		return 0;
	vec_for_each(box, &graph.boxes) {
		look_of(context, box->node - tree->nodes.items, &look);
		box->name = look.name;
	}
	place_boxes(&graph, tree);

	vec_for_each(box, &graph.boxes)
		rows = MAX(rows, box->node->depth + 1 + shows_hidden(&graph, box));
	graph.bottom = figure->height += 10 + (int)rows * ROW_HEIGHT;
	vec_for_each(box, &graph.boxes) {
		look_of(context, box->node - tree->nodes.items, &look);
		write_frame(&figure->body, &graph, &look, box->start, box->weight,
			    box->node->depth);
		if (shows_hidden(&graph, box))
			write_hidden(&figure->body, &graph, box);
	}
	return 0;
}

void figure_key(struct figure *figure, const char *style, const char *meaning)
{
	if (!figure->legend_end) {
		figure->legend_end = MARGIN;
		figure->height += LINE_HEIGHT + 4;
	}
	writer_printf(&figure->body,
		      "<rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"10\" height=\"10\" rx=\"2\"/>"
		      "<text class=\"note\" x=\"%d\" y=\"%d\">%s</text>\n",
		      style, figure->legend_end, figure->height - 12, figure->legend_end + 15,
		      figure->height - 3, meaning);
	figure->legend_end += 32 + 6 * (int)strlen(meaning);
}

int figure_write(struct figure *figure, const char *title, struct writer *out)
{
	int height = figure->height + MARGIN - 4;

	if (writer_flush(&figure->body))
		return -ENOMEM;
	writer_printf(out,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
		      "viewBox=\"0 0 %d %d\" role=\"img\">\n<title>",
		      FIGURE_WIDTH, height, FIGURE_WIDTH, height);
	svg_write_text(out, title, HOVER_COLUMNS);
	writer_printf(out,
		      "</title>\n<style>%s</style>\n<rect class=\"page\" x=\".5\" y=\".5\" "
		      "width=\"%d\" height=\"%d\" rx=\"8\"/>\n",
		      (const char *)style_sheet, FIGURE_WIDTH - 1, height - 1);
	writer_bytes(out, figure->body.buffer.items, figure->body.buffer.count);
	writer_text(out, "</svg>\n");
	return 0;
}
