/* Saves and restores the locale and signal mask of an embedder's thread, around a library call. */
#pragma once

#include <locale.h>
#include <signal.h>
#include <stdbool.h>

struct caller_state {
	locale_t theirs, ours;
	sigset_t mask;
	bool pipe_was_pending;
};

/*
 * Until caller_state_restore(), and for this thread alone: numbers are written with a decimal
 * point, and a closed pipe or socket gives EPIPE and no signal.
 */
struct caller_state caller_state_save(void);
void caller_state_restore(struct caller_state *saved);
