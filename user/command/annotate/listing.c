#include "command/annotate/listing.h"

#include "command/common/message.h"

#define HOTTEST_LINES 5
/* Inlined code is shown to this depth, which is also the most that a symbolizer gives. */
#define DEPTH_MAX 256

const char *listing_keep(struct listing *listing, const char *text)
{
	int id = strings_intern(&listing->texts, text);

	listing->failed |= id < 0;
	return strings_get(&listing->texts, MAX(id, 0));
}

void listing_add(struct listing *listing, row_list *rows, struct listing_row row)
{
	row.function = row.function ?: "";
	row.file = row.file ?: "";
	row.text = row.text ?: "";
	listing->failed |= vec_push(rows, row) != 0;
}

void listing_note(struct listing *listing, const char *format, ...)
{
	char text[STRING_MAX];
	const char *kept;

	FORMAT_ARGUMENTS(text, format);
	kept = listing_keep(listing, text);
	if (!listing->notes.count || listing->notes.items[listing->notes.count - 1] != kept)
		listing->failed |= vec_push(&listing->notes, kept) != 0;
}

struct listing_row listing_line(struct listing *listing, const char *function, string_id file,
				uint32_t line, uint32_t depth)
{
	static const struct source_file none = {.status = SOURCE_MISSING};
	const struct source_file *source = annotator_source(listing->annotator, file);
	char text[SOURCE_LINE_MAX];

	listing->failed |= !source;
	source_file_line(source ?: &none, line, text);
	return (struct listing_row){
		.kind = ROW_LINE,
		.depth = depth,
		.function = function,
		.file = profile_string(listing->annotator->profile, file),
		.text = listing_keep(listing, text),
		.source = source ?: &none,
		.line = line,
	};
}

/* An annotated line, with its own number as the key's `call` counts it. */
struct numbered_line {
	struct annotated_line line;
	uint32_t number;
};

typedef VEC(struct numbered_line) line_order;

static int compare_keys(const void *left, const void *right)
{
	const struct line_key *a = left, *b = right;

	return COMPARE(a->call, b->call) ?: COMPARE(a->function, b->function) ?:
		COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static bool in_same_block(const struct line_key *a, const struct line_key *b)
{
	return a->call == b->call && a->function == b->function && a->file == b->file;
}

/* Adds the lines of `row`'s file from `first` to before `end`, as far as the file has them. */
static void add_context(struct listing *listing, struct listing_row row, string_id file,
			int64_t first, int64_t end)
{
	if (row.source->status >= SOURCE_MISSING || !row.line)
		return;
	end = MIN(end, (int64_t)row.source->line_starts.count + 1);
	for (int64_t line = MAX(first, 1); line < end; line++)
		listing_add(listing, &listing->source,
			    listing_line(listing, row.function, file, line, row.depth));
}

/* What comes before a sampled line. `before` is the one before it in its block, or NULL. */
static void add_lead(struct listing *listing, struct listing_row row, string_id file,
		     const struct line_key *before)
{
	int64_t line = row.line, first = line - CONTEXT_LINES;

	if (!before) {
		struct listing_row heading = row;

		heading.kind = ROW_FILE;
		listing_add(listing, &listing->source, heading);
	}
	if (row.depth)
		return;
	if (before && before->line && line - before->line <= GAP_LINES_MAX) {
		first = before->line + 1LL;
	} else if (before && before->line && row.source->status < SOURCE_MISSING) {
		add_context(listing, row, file, before->line + 1LL,
			    before->line + 1LL + CONTEXT_LINES);
		listing_add(listing, &listing->source, (struct listing_row){.kind = ROW_GAP});
	}
	add_context(listing, row, file, first, line);
}

/* NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it. */
static void add_lines_under(struct listing *listing, const line_order *order, uint32_t call,
			    uint32_t depth)
{
	const struct numbered_line *end = order->items + order->count;
	const struct numbered_line *first =
		order->items + (call ? vec_count_up_to(order, line.key.call, call - 1) : 0);

	for (const struct numbered_line *at = first; at < end && at->line.key.call == call; at++) {
		const struct line_key *key = &at->line.key;
		const char *function = profile_string(listing->annotator->profile, key->function);
		struct listing_row row = listing_line(listing, *function ? function : listing->name,
						      key->file, key->line, depth);

		add_lead(listing, row, key->file,
			 at > first && in_same_block(&at[-1].line.key, key) ? &at[-1].line.key
									    : NULL);
		row.share = at->line.share;
		listing_add(listing, &listing->source, row);
		if (key->line && !depth)
			listing_add(listing, &listing->hottest, row);
		if (depth < DEPTH_MAX)
			add_lines_under(listing, order, at->number, depth + 1);
		if (!depth && (at + 1 == end || !in_same_block(&at[1].line.key, key)))
			add_context(listing, row, key->file, key->line + 1LL,
				    key->line + 1LL + CONTEXT_LINES);
	}
}

static int compare_heat(const void *left, const void *right)
{
	const struct listing_row *a = left, *b = right;

	return share_compare(&a->share, &b->share, true) ?: COMPARE(a->line, b->line);
}

static void add_source(struct listing *listing)
{
	AUTO_VEC line_order order = {0};

	vec_for_each(line, &listing->annotation.lines)
		listing->failed |=
			vec_push(&order, (struct numbered_line){*line, order.count + 1}) != 0;
	vec_sort(&order, compare_keys);
	if (order.count)
		add_lines_under(listing, &order, 0, 0);
	vec_sort(&listing->hottest, compare_heat);
	listing->hottest.count = MIN(listing->hottest.count, HOTTEST_LINES);
	if (listing->hottest.count)
		return;
	listing->source.count = 0;
	listing_note(listing, "The recording has no lines for this function. For native code, "
			      "build with -g, or give --debug-dir or DEBUGINFOD_URLS.");
}

static void listing_deinit(struct listing *listing)
{
	annotation_deinit(&listing->annotation);
	vec_free(&listing->source);
	vec_free(&listing->hottest);
	vec_free(&listing->instructions);
	vec_free(&listing->notes);
	strings_deinit(&listing->texts);
}

struct weighed_name {
	uint64_t weight;
	string_id name;
};

static int compare_names(const void *left, const void *right)
{
	const struct weighed_name *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->name, b->name);
}

int listings_for_each(struct annotator *annotator, const struct annotate_request *request,
		      listing_fn *show, void *context)
{
	const struct frame_names *frame_names = request->breakdown->frame_names;
	size_t room = strings_count(&frame_names->names), count;
	AUTO_FREE struct weighed_name *names = calloc(room, sizeof(*names));

	if (!names)
		return -ENOMEM;
	/* A function is one, whether or not it was inlined. */
	for (frame_name_id id = 0; id < frame_names->all.count; id++) {
		string_id name = frame_names->all.items[id].name;

		names[name].name = name;
		names[name].weight +=
			request->chosen[id] ? request->breakdown->of_name[id].total : 0;
	}
	qsort(names, room, sizeof(*names), compare_names);
	for (count = 0; count < room && names[count].weight; count++) {
		CLEANUP(listing_deinit)
		struct listing listing = {
			annotator, .name = strings_get(&frame_names->names, names[count].name)};

		if (count >= request->limit)
			continue;
		if (annotation_init(&listing.annotation, request->breakdown, request->chosen,
				    names[count].name))
			return -ENOMEM;
		add_source(&listing);
		if (annotator->settings->instructions)
			listing_add_instructions(&listing);
		if (listing.failed || show(&listing, context))
			return -ENOMEM;
	}
	return (int)count;
}
