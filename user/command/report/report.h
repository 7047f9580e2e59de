/* The parts of `backdraft report`'s text: a header, and then one view of each event. */
#pragma once

#include <jansson.h>

#include "analysis/breakdown.h"
#include "command/annotate/annotate.h"
#include "command/common/page.h"
#include "command/input/input.h"

struct view_settings {
	bool tree, timeline, missing, wakers, by_total, json;
	const char *callers, *callees;
	struct annotate_settings annotate;
	uint32_t limit;
	double least_percent;
	uint64_t interval;
	bool aux_threads, aux_records;
	uint64_t aux_stream; /* a tid plus one, or UINT64_MAX for what has no thread; 0 for none */
};

/* Parsed into `struct view_settings`. */
extern const struct cli_option aux_view_options[];

struct view {
	const struct page *page;
	const struct view_settings *settings;
	const struct input *input;
	const struct frame_names *frame_names;
	struct breakdown breakdown;
	uint16_t event;
	json_t *json;		     /* the event's object, with --json: see json.h */
	struct annotator *annotator; /* with --annotate */
};

static inline const struct profile_event *view_event(const struct view *view)
{
	return &view->input->profile->events.items[view->event];
}

void report_print_header(const struct page *page, const struct input *input);
/*
 * The main files with unnamed frames, or all: on `page`, or as notices if it is NULL. Returns how
 * many there are, or -ENOMEM.
 */
int report_print_missing(const struct page *page, const struct bd_profile *profile, bool all);

/* These return 0 or -ENOMEM. */
int report_print_event(const struct view *view);
int report_print_functions(const struct view *view);
int report_print_paths(const struct view *view);
int report_print_tree(const struct view *view,
		      const bool *chosen); /* --tree, --callers or --callees */
/* Also fails if the intervals are too many. */
int report_print_timeline(const struct view *view, struct bd_error *error);

/* Writes the chosen view of hardware trace to standard output. */
int report_print_aux(const struct view_settings *view, const struct input *input,
		     struct bd_error *error);
