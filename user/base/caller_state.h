/* What a call must arrange, and undo, when it runs on a thread of the embedding program. */
#pragma once

#include <locale.h>
#include <signal.h>
#include <stdbool.h>

struct manners {
	locale_t theirs, ours;
	sigset_t mask;
	bool pipe_was_pending;
};

/*
 * Until manners_end(), and for this thread alone: numbers are written with a decimal point, and a
 * closed pipe or socket gives EPIPE and no signal.
 */
struct manners manners_begin(void);
void manners_end(struct manners *manners);
