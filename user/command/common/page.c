#include "command/common/page.h"

#include <langinfo.h>
#include <locale.h>
#include <math.h>

#include "base/strings.h"
#include "command/common/message.h"

#define CAPTION_WIDTH 11

struct page page_on(FILE *out)
{
	locale_t users = newlocale(LC_CTYPE_MASK, "", NULL);
	int fd = fileno(out);
	const struct page page = {
		.out = out,
		.width = isatty(fd) ? (int)MAX(terminal_width(fd), 40) - 1 : PAGE_UNLIMITED,
		.unicode =
			isatty(fd) && users && strcmp(nl_langinfo_l(CODESET, users), "UTF-8") == 0,
		.colours = terminal_palette(fd),
	};

	if (users)
		freelocale(users);
	return page;
}

void print_wrapped(FILE *out, const char *text, unsigned int indent, unsigned int width)
{
	size_t column = indent;

	while (*text) {
		size_t length = strcspn(text, " ");

		if (column > indent && column + 1 + length > width) {
			fprintf(out, "\n%*s", (int)indent, "");
			column = indent;
		}
		column += fprintf(out, "%s%.*s", column > indent ? " " : "", (int)length, text);
		text += length + strspn(text + length, " ");
	}
	fputc('\n', out);
}

static void finish_line(const struct page *page, int indent, const char *colour, const char *text)
{
	fputs(colour, page->out);
	print_wrapped(page->out, text, indent, page->width);
	fputs(*colour ? page->colours->reset : "", page->out);
}

void page_row(const struct page *page, const char *caption, const char *colour, const char *format,
	      ...)
{
	char text[2 * STRING_MAX];

	FORMAT_CLEAN(text, format);
	fprintf(page->out, "  %-*s", CAPTION_WIDTH - 2, caption);
	finish_line(page, CAPTION_WIDTH, colour, text);
}

void page_note(const struct page *page, const char *colour, const char *format, ...)
{
	char text[2 * STRING_MAX];

	FORMAT_CLEAN(text, format);
	finish_line(page, 0, colour, text);
}

/* Steps over a character, and returns its columns. */
static int step(const char **text)
{
	struct text_character character = text_character_at(*text);

	*text += character.size;
	return character.width;
}

/* Both ends stay: C++ and Rust put the function's own name last, and its module first. */
int page_name(const struct page *page, const char *name, const char *suffix, int room)
{
	const char *dots = page->unicode ? "…" : "...", *head_end = name, *tail = name;
	int whole = text_width(name), extra = text_width(suffix), head = 0;

	if (whole + extra <= room) {
		fprintf(page->out, "%s%s", name, suffix);
		return whole + extra;
	}
	extra += text_width(dots);
	room = MAX(room - extra, 0);
	while (head + 2 <= room / 2)
		head += step(&head_end);
	while (whole > room - head)
		whole -= step(&tail);
	fprintf(page->out, "%.*s%s%s%s", (int)(head_end - name), name, dots, tail, suffix);
	return head + whole + extra;
}

void page_bar(const struct page *page, double share, int room)
{
	static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
	long left = share > 0 ? MAX(lround(share * room * 8), 1) : 0;

	for (int i = 0; i < room; i++, left -= 8) {
		if (page->unicode)
			fputs(eighths[left < 0 ? 0 : MIN(left, 8)], page->out);
		else
			fputc(left >= 4 ? '#' : left > 0 && !i ? '.' : ' ', page->out);
	}
}
