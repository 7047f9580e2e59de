/*
 * A line on standard error that is redrawn in place. It shows only on a terminal, and only while
 * we are in the foreground.
 */
#pragma once

#include <stdbool.h>

#include "base/util.h"

/*
 * Whether another program writes to the terminal too. The line then keeps to the bottom row,
 * where that program's output scrolls past above it, and it gives way to full-screen programs.
 */
void status_line_share_terminal(bool shared);

/* Replaces the line, which any message erases. */
void status_line_show(const char *format, ...) PRINTF_LIKE(1);
/* Leaves the terminal as it was. */
void status_line_erase(void);
