#include "command/report/page.h"

#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/strings.h"
#include "base/text.h"
#include "command/common/help.h"

#define CAPTION_WIDTH 11
#define NARROWEST 40

void page_init(struct page *page)
{
	locale_t users = newlocale(LC_CTYPE_MASK, "", NULL);
	bool is_terminal = isatty(STDOUT_FILENO);

	*page = (struct page){
		.width = is_terminal ? (int)MAX(terminal_width(STDOUT_FILENO), NARROWEST) - 1
				     : PAGE_UNLIMITED,
		.unicode =
			is_terminal && users && strcmp(nl_langinfo_l(CODESET, users), "UTF-8") == 0,
		.colours = terminal_palette(STDOUT_FILENO),
	};
	if (users)
		freelocale(users);
}

__attribute__((format(printf, 4, 0))) static void finish_line(const struct page *page, int indent,
							      const char *colour,
							      const char *format, va_list arguments)
{
	char text[2 * STRING_MAX], clean[sizeof(text)];

	vsnprintf(text, sizeof(text), format, arguments);
	text_clean(clean, sizeof(clean), text, strlen(text));
	fputs(colour, stdout);
	print_wrapped(stdout, clean, indent, page->width);
	fputs(*colour ? page->colours->reset : "", stdout);
}

void page_row(const struct page *page, const char *caption, const char *colour, const char *format,
	      ...)
{
	va_list arguments;

	printf("  %-*s", CAPTION_WIDTH - 2, caption);
	va_start(arguments, format);
	finish_line(page, CAPTION_WIDTH, colour, format, arguments);
	va_end(arguments);
}

void page_note(const struct page *page, const char *colour, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	finish_line(page, 0, colour, format, arguments);
	va_end(arguments);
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
		printf("%s%s", name, suffix);
		return whole + extra;
	}
	extra += text_width(dots);
	room = MAX(room - extra, 0);
	while (head + 2 <= room / 2)
		head += step(&head_end);
	while (whole > room - head)
		whole -= step(&tail);
	printf("%.*s%s%s%s", (int)(head_end - name), name, dots, tail, suffix);
	return head + whole + extra;
}

void page_bar(const struct page *page, double share, int room)
{
	static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
	long left = share > 0 ? MAX(lround(share * room * 8), 1) : 0;

	for (int i = 0; i < room; i++, left -= 8) {
		if (page->unicode)
			fputs(eighths[left < 0 ? 0 : MIN(left, 8)], stdout);
		else
			putchar(left >= 4 ? '#' : left > 0 && !i ? '.' : ' ');
	}
}
