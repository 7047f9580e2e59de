#include "command/common/status_line.h"

#include "command/common/message.h"
#include "command/common/terminal.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define MAKE_ROOM_BELOW "\033D\033[A"
#define ERASE_BELOW "\033[J"
#define ERASE_RIGHT "\033[K"
#define GO_TO_ROW "\033[%u;1H"
#define SCROLL_DOWN_TO_ROW "\033[1;%ur"
#define SCROLL_ALL_ROWS "\033[r"

/* There is one standard error for the whole process, and this is its state. */
static struct {
	bool shared;
	int drawn_length;	   /* of a line at the cursor */
	unsigned int reserved_row; /* of a line at the bottom, or 0 */
} line;

void status_line_share_terminal(bool shared)
{
	status_line_erase();
	line.shared = shared;
}

/* Each fprintf() is one write, so the other program's output cannot land inside it. */
static void draw_at_bottom(const char *text, unsigned int row)
{
	const struct palette *palette = terminal_palette(STDERR_FILENO);

	if (line.reserved_row != row)
		fprintf(stderr, "%s" MAKE_ROOM_BELOW SAVE_CURSOR SCROLL_DOWN_TO_ROW RESTORE_CURSOR,
			line.reserved_row ? SAVE_CURSOR SCROLL_ALL_ROWS RESTORE_CURSOR ERASE_BELOW
					  : "",
			row - 1);
	line.reserved_row = row;
	fprintf(stderr, SAVE_CURSOR GO_TO_ROW "%s%s%s%s" ERASE_RIGHT RESTORE_CURSOR, row,
		palette->reset, palette->dim, text, palette->reset);
}

void status_line_show(const char *format, ...)
{
	unsigned int height = terminal_height(STDERR_FILENO);
	char text[512], fitted[256];

	if (!terminal_is_ours(STDERR_FILENO) || terminal_is_raw(STDERR_FILENO)) {
		status_line_erase();
		return;
	}
	FORMAT_ARGUMENTS(text, format);
	/* A line that wrapped could not be erased. No character is wider than it has bytes. */
	text_clean(fitted, MIN(sizeof(fitted), terminal_width(STDERR_FILENO)), text, strlen(text));
	if (line.shared && height > 2 && terminal_has_escapes(STDERR_FILENO)) {
		draw_at_bottom(fitted, height);
	} else {
		fprintf(stderr, "\r%-*s", line.drawn_length, fitted);
		line.drawn_length = MAX(line.drawn_length, (int)strlen(fitted));
	}
}

void status_line_erase(void)
{
	if (line.drawn_length)
		fprintf(stderr, "\r%*s\r",
			MIN(line.drawn_length, (int)terminal_width(STDERR_FILENO) - 1), "");
	if (line.reserved_row)
		fprintf(stderr, SAVE_CURSOR SCROLL_ALL_ROWS GO_TO_ROW ERASE_RIGHT RESTORE_CURSOR,
			line.reserved_row);
	line.drawn_length = 0;
	line.reserved_row = 0;
}
