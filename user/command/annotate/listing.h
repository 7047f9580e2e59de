/* An annotated function as rows, in the order in which both the text and the JSON give them. */
#pragma once

#include "analysis/annotation.h"
#include "command/annotate/annotator.h"

/* The lines shown around a function's sampled ones, and the longest run shown between two. */
#define CONTEXT_LINES 5
#define GAP_LINES_MAX 30

enum row_kind {
	ROW_FILE, /* the lines that follow at this depth are of `function`, in `file` */
	ROW_LINE,
	ROW_BINARY, /* the instructions that follow are of `function`, in `file` */
	ROW_INSTRUCTION,
	ROW_GAP,
};

/* Its strings are clean, and never NULL. */
struct listing_row {
	enum row_kind kind;
	uint32_t depth; /* of inlining */
	const char *function, *file, *text;
	const struct source_file *source; /* of ROW_FILE and ROW_LINE */
	uint32_t line;
	uint64_t address;
	struct share share;
};

typedef VEC(struct listing_row) row_list;

struct listing {
	struct annotator *annotator;
	const char *name;
	struct annotation annotation;
	row_list source;
	row_list hottest;      /* the function's own lines, by total */
	row_list instructions; /* with --asm */
	VEC(const char *) notes;
	struct strings texts;
	bool failed; /* for want of memory */
};

typedef int listing_fn(const struct listing *listing, void *context);

/* Calls `show` for each function, heaviest first. Returns how many there are, or -ENOMEM. */
int listings_for_each(struct annotator *annotator, const struct annotate_request *request,
		      listing_fn *show, void *context);

/* For the parts that build a listing. These set `failed`, and go on. */
const char *listing_keep(struct listing *listing, const char *text);
void listing_add(struct listing *listing, row_list *rows, struct listing_row row);
void listing_note(struct listing *listing, const char *format, ...) PRINTF_LIKE(2);
/* The row for a line of a file that the profile names, with its text if there is any. */
struct listing_row listing_line(struct listing *listing, const char *function, string_id file,
				uint32_t line, uint32_t depth);

void listing_add_instructions(struct listing *listing);
