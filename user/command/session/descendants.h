/*
 * Sends a signal to a command and to the processes that it started. killpg() cannot be used: the
 * command shares our process group so that it can use the terminal, and our parent and the rest of
 * a pipeline may be in that group too.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * Sends the signal, and then SIGCONT so that it is acted on, to our child `pid` and to those of
 * its descendants that are in our process group or in its own.
 */
void signal_process_tree(pid_t pid, int number);

/* Whether it has a terminal, and another process group is in the foreground there. */
bool process_is_in_background(pid_t pid);
