/* The syntax of the agent's settings: lines of NAME = VALUE, with quotes and comments. */
#pragma once

#include "backdraft.h"

/* As strsep(), for lines that end in LF, CRLF or CR. */
char *settings_line_next(char **rest);

/* Cuts `line` up in place. `*name` is NULL for an empty line, and `*value` for a name alone. */
int settings_line_split(char *line, char **name, char **value, struct bd_error *error);
