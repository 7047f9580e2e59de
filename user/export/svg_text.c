#include "export/svg_text.h"

#include <ctype.h>

#include "base/text.h"
#include "base/util.h"

static void write_character(struct writer *out, const char *text, struct text_character character)
{
	if (*text == '<')
		writer_text(out, "&lt;");
	else if (*text == '>')
		writer_text(out, "&gt;");
	else if (*text == '&')
		writer_text(out, "&amp;");
	else if (character.code == 0xfffd) /* also what XML does not allow */
		writer_text(out, "\uFFFD");
	else
		writer_bytes(out, text, character.size);
}

void svg_write_text(struct writer *out, const char *text, size_t columns)
{
	bool cut = (size_t)text_width(text) > columns;

	for (size_t used = cut; *text;) {
		struct text_character character = text_character_at(text);

		used += character.width;
		if (used > columns)
			break;
		write_character(out, text, character);
		text += character.size;
	}
	if (cut)
		writer_text(out, "…");
}

/* The length of "std::sort::" or "java.util." at the start of a name. It needs no escaping. */
static size_t scope_length(const char *name)
{
	size_t length = 0;

	for (const char *at = name; *at && isascii(*at) && (isalnum(*at) || strchr("_:./", *at));
	     at++) {
		if (text_starts_with(at, "::") && at[2])
			length = at - name + 2;
		else if (*at == '.' && ((at[1] >= 'A' && at[1] <= 'Z') || at[1] == '('))
			length = at - name + 1;
	}
	return length;
}

void svg_write_name(struct writer *out, const char *name, size_t columns)
{
	size_t scope = scope_length(name);

	if (scope && columns > 1 && (size_t)text_width(name) > columns) {
		size_t kept = columns - 1 - MIN(columns - 1, (size_t)text_width(name + scope));

		writer_bytes(out, name, kept);
		writer_text(out, "…");
		name += scope;
		columns -= kept + 1;
	}
	svg_write_text(out, name, columns);
}
