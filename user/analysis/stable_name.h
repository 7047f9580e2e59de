/* A function's name without what changes from one build or run to the next. */
#pragma once

#include <stdbool.h>

/* Shortens `name` in place. Returns true if it named a piece or a clone of the function. */
bool stable_name(char *name);
