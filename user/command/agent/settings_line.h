/* The syntax of the agent's settings: lines of NAME = VALUE, with quotes and comments. */
#pragma once

#include "backdraft.h"

/* Cuts `line` up in place. `*name` is NULL for an empty line, and `*value` for a name alone. */
int settings_line_split(char *line, char **name, char **value, struct bd_error *error);
