/* Draws a view on curses' screen, at whatever size that has. */
#pragma once

#include "command/top/view.h"

/* Once, after curses has started. */
void top_draw_init(void);
/* Scrolls the view as far as is needed to show its cursor. */
void top_draw(struct top_view *view);
