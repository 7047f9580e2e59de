/*
 * Manages the terminal while `backdraft top` draws on it. Anything else that we or the command
 * would write there is buffered, and is shown when the terminal is restored.
 */
#pragma once

#include "command/top/view.h"

/* A zeroed one may be given to top_screen_deinit(). */
struct top_screen {
	bool ready;
	int fd; /* readable when top_screen_read() has something to do */
	struct screen *curses;
	int resizes, nothing, saved_stderr;
	int messages[2], output[2]; /* pipes: for our standard error, and for the command */
	VEC(char) set_aside;
	bool cut_short;
};

/* Whether standard input and output are a terminal that can be drawn on. */
bool top_screen_is_possible(void);

/* Before the command is forked: sets those of its `streams` that lead to the terminal. */
int top_screen_init(struct top_screen *screen, int streams[3], struct bd_error *error);
void top_screen_deinit(struct top_screen *screen);

int top_screen_open(struct top_screen *screen, struct bd_error *error);
/* Restores the terminal, and shows what was set aside. It may be called again, for more of that. */
void top_screen_close(struct top_screen *screen);
/* Restores the terminal until the next top_draw(). */
void top_screen_suspend(struct top_screen *screen);

/* Acts on keys, a new size and warnings. Never blocks. Returns 0 or -ENOMEM. */
int top_screen_read(struct top_screen *screen, struct top_view *view);
/* Makes `fd` wake the screen's descriptor too. */
int top_screen_watch(struct top_screen *screen, int fd);

/* Once, after curses has started. */
void top_draw_init(void);
/* Scrolls the view as far as is needed to show its cursor. */
void top_draw(struct top_view *view);
