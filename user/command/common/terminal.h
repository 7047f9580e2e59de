/* Asks about the terminal behind a descriptor: its size, its modes and its colours. */
#pragma once

#include <stdbool.h>

/* A terminal with no other job in its foreground. */
bool terminal_is_ours(int fd);
bool terminal_has_escapes(int fd);
/* Whether a program has taken it over, as editors, pagers and shells do. */
bool terminal_is_raw(int fd);
/* 0 where it is unknown. */
unsigned int terminal_height(int fd);
/* 80 where it is unknown. */
unsigned int terminal_width(int fd);

/* Escape sequences, or empty strings where colour is unwanted (no terminal, or NO_COLOR). */
struct palette {
	const char *bold, *dim, *good, *warn, *bad, *reset;
};

const struct palette *terminal_palette(int fd);
