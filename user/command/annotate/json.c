/* Annotated functions as JSON. docs/annotate.md gives the shape. */
#include <inttypes.h>

#include "command/annotate/listing.h"
#include "command/common/units.h"
#include "export/html_page.h"

static const char *known(const char *text)
{
	return *text ? text : NULL;
}

/* A line or an instruction. */
static json_t *describe_row(const struct listing *listing, const struct listing_row *row)
{
	bool has_text = row->kind == ROW_INSTRUCTION ||
			(row->source->status < SOURCE_MISSING && row->line &&
			 row->line <= row->source->line_starts.count);
	double whole = (double)MAX(listing->annotation.total, 1);

	return json_pack("{ss? ss? so si sI sI sf sf ss?}", "function", known(row->function),
			 "file", known(row->file), "line",
			 row->line ? json_integer(row->line) : json_null(), "depth",
			 (int)row->depth, "self", (json_int_t)row->share.self, "total",
			 (json_int_t)row->share.total, "self_share",
			 (double)row->share.self / whole, "total_share",
			 (double)row->share.total / whole, "text", has_text ? row->text : NULL);
}

static json_t *list_lines(const struct listing *listing, const row_list *rows)
{
	json_t *list = json_array();

	vec_for_each(row, rows) {
		if (row->kind == ROW_LINE)
			page_append(&list, describe_row(listing, row));
	}
	return list;
}

static json_t *describe_files(const row_list *rows)
{
	json_t *files = json_object();

	vec_for_each(row, rows) {
		if (row->kind == ROW_FILE && *row->file &&
		    json_object_set_new(files, row->file,
					json_pack("{ss ss?}", "status",
						  source_status_name(row->source->status),
						  "read_from", row->source->path)))
			json_decref(TAKE(files));
	}
	return files;
}

static json_t *list_instructions(const struct listing *listing)
{
	json_t *list = json_array();
	const char *binary = "";

	vec_for_each(row, &listing->instructions) {
		json_t *item;

		binary = row->kind == ROW_BINARY ? row->file : binary;
		if (row->kind != ROW_INSTRUCTION)
			continue;
		item = describe_row(listing, row);
		if (json_object_update_new(item, json_pack("{ss ss}", "binary", binary, "address",
							   SHOW("0x%" PRIx64, row->address).text)))
			json_decref(TAKE(item));
		page_append(&list, item);
	}
	return list;
}

static int add_function(const struct listing *listing, void *context)
{
	json_t **functions = context;

	page_append(functions, json_pack("{ss sI sI so so so so so}", "name", listing->name, "self",
					 (json_int_t)listing->annotation.self, "total",
					 (json_int_t)listing->annotation.total, "notes",
					 page_list(i, listing->notes.count,
						   json_string(listing->notes.items[i])),
					 "files", describe_files(&listing->source), "hottest",
					 list_lines(listing, &listing->hottest), "lines",
					 list_lines(listing, &listing->source), "instructions",
					 list_instructions(listing)));
	return *functions ? 0 : -ENOMEM;
}

json_t *annotate_json(struct annotator *annotator, const struct annotate_request *request)
{
	json_t *functions = json_array();

	if (listings_for_each(annotator, request, add_function, &functions) < 0)
		json_decref(TAKE(functions));
	return functions;
}
