/* Prints annotated functions as text. */
#include <inttypes.h>

#include "base/text.h"
#include "command/annotate/listing.h"
#include "command/common/units.h"

/* A row with this share of the function stands out. */
#define HOT_PERCENT 10
#define INDENT_MAX 12U

struct printing {
	const struct page *page;
	const struct breakdown *breakdown;
	const struct profile_event *event;
	const struct listing *listing;
	int weight_width;
};

static int margin(const struct printing *out)
{
	return 16 + 2 + out->weight_width + 2;
}

static void print_titles(const struct printing *out, const char *last)
{
	printf("\n%s    Self   Total  %*s  %s%s\n", out->page->colours->dim, out->weight_width,
	       event_unit(out->event)->title, last, out->page->colours->reset);
}

static void print_shares(const struct printing *out, struct share share)
{
	uint64_t whole = out->listing->annotation.total;

	if (!share.total) {
		printf("%*s", margin(out), "");
		return;
	}
	printf("%s%8s%8s  %*s  ",
	       (double)share.total * 100 >= (double)whole * HOT_PERCENT ? out->page->colours->bold
									: "",
	       share.self ? show_share(share.self, whole).text : "",
	       show_share(share.total, whole).text, out->weight_width,
	       show_weight(out->event, share.total).text);
}

static int print_indent(const struct printing *out, uint32_t depth)
{
	for (uint32_t i = 0; i < MIN(depth, INDENT_MAX); i++)
		fputs(out->page->unicode ? "│ " : "| ", stdout);
	return 2 * (int)MIN(depth, INDENT_MAX);
}

static void end_row(const struct printing *out, const char *text, int used)
{
	page_name(out->page, text, "", MAX(out->page->width - margin(out) - used, 20));
	printf("%s\n", out->page->colours->reset);
}

static const char *unindented(const char *text)
{
	return text + strspn(text, " ");
}

/* FILE:LINE, and the line's text. */
static void print_place(const struct printing *out, const struct listing_row *row, int used)
{
	used += printf("%s:%" PRIu32 "%s", path_base(row->file), row->line, *row->text ? "  " : "");
	end_row(out, unindented(row->text), used);
}

static void print_source_row(const struct printing *out, const struct listing_row *row)
{
	int used;

	if (row->kind == ROW_FILE && !row->depth) {
		const char *path = row->source->path ?: row->file;

		print_titles(out, " Line");
		printf("%*s%7s%s", margin(out), "", "", out->page->colours->bold);
		if (strcmp(path, row->file) != 0)
			printf("%s, from ", path_base(row->file));
		printf("%s%s\n", *path ? path : "(no file)", out->page->colours->reset);
		return;
	}
	print_shares(out, row->share);
	used = row->kind == ROW_LINE && row->line ? printf("%5" PRIu32 "  ", row->line)
						  : printf("%7s", "");
	used += print_indent(out, row->depth);
	if (row->kind == ROW_FILE) {
		char heading[2 * STRING_MAX];

		snprintf(heading, sizeof(heading), "%s, inlined from %s", row->function,
			 *row->file ? path_base(row->file) : "an unknown file");
		fputs(out->page->colours->dim, stdout);
		end_row(out, heading, used);
	} else {
		end_row(out,
			row->kind == ROW_GAP ? "..."
			: row->line	     ? row->text
					     : "(no line)",
			used);
	}
}

static void print_code_row(const struct printing *out, const struct listing_row *row)
{
	if (row->kind == ROW_BINARY) {
		print_titles(out, " Address");
		printf("%*s%10s%s%s, in %s%s\n", margin(out), "", "", out->page->colours->bold,
		       row->function, row->file, out->page->colours->reset);
		return;
	}
	print_shares(out, row->share);
	if (row->kind == ROW_INSTRUCTION) {
		int used = printf("%8" PRIx64 "  ", row->address);

		used += print_indent(out, row->depth);
		end_row(out, row->text, used + printf("    "));
	} else if (row->kind == ROW_LINE) {
		printf("%10s%s", "", out->page->colours->dim);
		print_place(out, row, 10 + print_indent(out, row->depth));
	} else {
		printf("%10s...\n", "");
	}
}

/* Once for each file, before any of its lines is shown. */
static int print_remarks(const struct printing *out)
{
	struct map seen = {0};
	int err = 0;

	vec_for_each(row, &out->listing->source) {
		if (err || row->kind != ROW_FILE || !*row->file ||
		    !*source_status_remark(row->source->status) ||
		    map_get(&seen, (uintptr_t)row->source))
			continue;
		err = map_put(&seen, (uintptr_t)row->source, row);
		page_note(out->page, out->page->colours->warn, "%s: %s",
			  row->source->path ?: row->file,
			  source_status_remark(row->source->status));
	}
	map_deinit(&seen);
	vec_for_each(note, &out->listing->notes)
		page_note(out->page, out->page->colours->warn, "%s", *note);
	return err;
}

static int print_listing(const struct listing *listing, void *context)
{
	struct printing *out = context;
	uint64_t total = listing->annotation.total;

	out->listing = listing;
	out->weight_width = MAX((int)strlen(show_weight(out->event, total).text), 7);
	putchar('\n');
	page_note(out->page, out->page->colours->bold, "%s", listing->name);
	page_note(out->page, "", "It has %s of the profile (%s). The shares below are of that.",
		  show_share(total, out->breakdown->weight).text,
		  show_weight(out->event, total).text);
	if (print_remarks(out))
		return -ENOMEM;
	if (listing->hottest.count)
		print_titles(out, "Hottest lines");
	vec_for_each(row, &listing->hottest) {
		print_shares(out, row->share);
		print_place(out, row, 0);
	}
	vec_for_each(row, &listing->instructions)
		print_code_row(out, row);
	for (size_t i = 0; i < listing->source.count && !listing->instructions.count; i++)
		print_source_row(out, &listing->source.items[i]);
	return 0;
}

int annotate_print(struct annotator *annotator, const struct annotate_request *request,
		   const struct page *page)
{
	struct printing out = {
		page, request->breakdown,
		.event = &annotator->profile->events.items[request->breakdown->event]};
	int count = listings_for_each(annotator, request, print_listing, &out);

	if (!count)
		puts("\nNo sample of this event holds the function.");
	if (count > 0 && (size_t)count > request->limit)
		printf("\nand %zu more functions (--limit)\n", count - request->limit);
	return MIN(count, 0);
}
