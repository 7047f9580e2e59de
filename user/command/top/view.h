/* The state of the user interface of `backdraft top`, and how each key changes it. */
#pragma once

#include <wchar.h>

#include "command/top/table.h"

#define TOP_HISTORY_MAX 16

struct top_view {
	const char *subject;
	struct top_snapshot snapshot;
	struct top_query query;
	struct top_table table;

	size_t cursor, first_row;
	size_t page_rows; /* how many rows fitted when the screen was last drawn */
	/* What the cursor follows as rows change places. With none, it stays on the first row. */
	struct top_key selected;
	struct top_key history[TOP_HISTORY_MAX]; /* the functions whose callers were shown before */
	size_t history_length;

	bool paused, helping, searching, quitting;
	bool waiting;	   /* for a snapshot that is overdue */
	char message[512]; /* the last warning, until a key is pressed */
};

void top_view_deinit(struct top_view *view);

/* These return 0 or -ENOMEM. The first takes the snapshot over. */
int top_view_show(struct top_view *view, struct top_snapshot *snapshot);
/* As from wget_wch(): a character, or else one of curses' KEY_ codes. */
int top_view_press(struct top_view *view, wint_t key, bool is_character);
