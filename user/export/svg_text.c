#include "export/svg_text.h"

#include "base/text.h"
#include "base/util.h"
#include <ctype.h>

static size_t character_size(const char *text)
{
	size_t size = 1;

	while ((text[size] & 0xc0) == 0x80)
		size++;
	return size;
}

/* Characters from U+3000 on are mostly wide. To guess so costs only room. */
static size_t character_columns(const char *text)
{
	return (unsigned char)*text >= 0xe3 ? 2 : 1;
}

size_t svg_columns(const char *text)
{
	size_t columns = 0;

	for (; *text; text += character_size(text))
		columns += character_columns(text);
	return columns;
}

static void write_character(struct writer *out, const char *text)
{
	if (*text == '<')
		writer_text(out, "&lt;");
	else if (*text == '>')
		writer_text(out, "&gt;");
	else if (*text == '&')
		writer_text(out, "&amp;");
	else if (text_starts_with(text, "\xef\xbf\xbe") || text_starts_with(text, "\xef\xbf\xbf"))
		writer_text(out, "\uFFFD"); /* valid UTF-8, but not allowed in XML */
	else
		writer_bytes(out, text, character_size(text));
}

void svg_write_text(struct writer *out, const char *text, size_t columns)
{
	bool cut = svg_columns(text) > columns;

	for (size_t used = cut; *text; text += character_size(text)) {
		used += character_columns(text);
		if (used > columns)
			break;
		write_character(out, text);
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

	if (scope && columns > 1 && svg_columns(name) > columns) {
		size_t kept = columns - 1 - MIN(columns - 1, svg_columns(name + scope));

		writer_bytes(out, name, kept);
		writer_text(out, "…");
		name += scope;
		columns -= kept + 1;
	}
	svg_write_text(out, name, columns);
}
