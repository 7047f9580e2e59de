/* A command's --help, made from the tables that parse its options. */
#pragma once

#include <stdio.h>

#include "command/common/options.h"

void help_print(const struct syntax *syntax);

/* Ends a line that has reached column `indent`, folding `text` at spaces to fit in `width`. */
void print_wrapped(FILE *out, const char *text, unsigned int indent, unsigned int width);
