/*
 * Decodes CPython's line tables. Each line of input is a minor version, a first line, a table in
 * hex and some positions; each line of output has the line numbers at those positions.
 */
#include <stdio.h>

#include "base/util.h"
#include "runtime/interpreter.h"
#include "runtime/table.h"

static void decode(char *text)
{
	struct interpreted_function function = {.version = 3 << 8 | strtoul(text, &text, 10)};
	uint8_t table[LINE_TABLE_MAX];
	size_t size = 0;

	function.first_line = (int32_t)strtol(text, &text, 10);
	for (text++; *text != ' '; text += 2) {
		if (size < sizeof(table))
			table[size++] = strtoul((char[]){text[0], text[1], 0}, NULL, 16);
	}
	function.lines = cursor_over(table, size);
	while (*text == ' ')
		printf("%u ",
		       python_runtime.interpreter->line_at(&function, strtoll(text, &text, 10)));
	printf("\n");
}

int main(void)
{
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	while (getline(&line, &capacity, stdin) > 0)
		decode(line);
	return 0;
}
