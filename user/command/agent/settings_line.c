/* The syntax of the agent's settings: lines of NAME = VALUE, with quotes and comments. */
#include <ctype.h>

#include "base/text.h"
#include "command/agent/settings.h"

/* Text that was copied from a web page has these for spaces. */
#define NO_BREAK_SPACE "\u00a0"

/* In bytes; 0 if `text` does not begin with a space. */
static size_t space_at(const char *text)
{
	if (text_starts_with(text, NO_BREAK_SPACE))
		return strlen(NO_BREAK_SPACE);
	return isspace((unsigned char)*text) != 0;
}

static char *skip_spaces(char *text)
{
	while (space_at(text))
		text += space_at(text);
	return text;
}

/*
 * Ends the text before its comment and its last spaces. A `#` within a word belongs to it, as in a
 * URL or a path.
 */
static void cut_comment(char *text)
{
	char *end = text;

	for (char *word = skip_spaces(text); *word && *word != '#'; word = skip_spaces(end))
		for (end = word; *end && !space_at(end);)
			end++;
	*end = '\0';
}

/* A name or a glob takes any characters, so other notations would pass and then match nothing. */
static int check_unquoted(const char *value, struct bd_error *error)
{
	static const char *const curly_quotes[] = {"\u201c", "\u201d", "\u201e", "\u2018",
						   "\u2019"};

	for (size_t i = 0; i < ARRAY_SIZE(curly_quotes); i++)
		if (text_starts_with(value, curly_quotes[i]))
			return fail(error, -EINVAL, "the value has curly quotes: use \" or '");
	if (text_starts_with(value, "[\"") || text_starts_with(value, "['"))
		return fail(error, -EINVAL,
			    "a value cannot be a list: give each a line of its own");
	if (strstr(value, " ;") || strstr(value, "\t;") || strstr(value, " //"))
		return fail(error, -EINVAL,
			    "a comment begins with #; if this is none, put the value in quotes");
	return 0;
}

static int read_value(char *text, char **value, struct bd_error *error)
{
	char *start = skip_spaces(text), *end;

	if (*start != '"' && *start != '\'') {
		cut_comment(start);
		*value = start;
		return check_unquoted(start, error);
	}
	/* A quote within the value is one that more of the value follows. */
	for (end = start; (end = strchr(end + 1, *start));) {
		const char *next = skip_spaces(end + 1);

		if (!*next || *next == '#') {
			*end = '\0';
			*value = start + 1;
			return 0;
		}
	}
	return fail(error, -EINVAL, "the value begins with a quote, and does not end with one");
}

int settings_line_split(char *line, char **name, char **value, struct bd_error *error)
{
	char *end = line + strcspn(line, "=#");
	bool has_value = *end == '=';

	*name = *value = NULL;
	*end = '\0';
	line = skip_spaces(line);
	cut_comment(line);
	if (!*line && !has_value)
		return 0;
	if (*line == ';')
		return fail(error, -EINVAL, "a comment begins with #");
	if (strpbrk(line, " \t:"))
		return fail(error, -EINVAL, "a line must be NAME = VALUE");
	*name = line;
	return has_value ? read_value(end + 1, value, error) : 0;
}
