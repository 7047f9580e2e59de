#include "base/typed_text.h"

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

char *typed_text_start(char *text)
{
	return text_starts_with(text, BYTE_ORDER_MARK) ? text + strlen(BYTE_ORDER_MARK) : text;
}

char *typed_text_next_line(char **rest)
{
	char *line = *rest, *end = strpbrk(line, "\r\n");

	*rest = end ? end + 1 + text_starts_with(end, "\r\n") : NULL;
	if (end)
		*end = '\0';
	return line;
}
