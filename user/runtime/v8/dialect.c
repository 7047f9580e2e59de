/* V8's perf maps, for the perf backend and for versions that cannot be read. */
#include "runtime/perf_map/dialect.h"

#include <stdio.h>

#include "base/text.h"
#include "runtime/v8/dialect.h"

#define TIERS "*~^+'"

/* Cuts ":12" off the end. */
static bool take_number(char *text, uint32_t *number)
{
	char *colon = strrchr(text, ':');

	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
		return false;
	*number = strtoul(colon + 1, NULL, 10);
	*colon = '\0';
	return true;
}

/* "JS:*name /path/file.js:line:column". The mark after the colon is the compiler's tier. */
static bool parse_name(struct jit_name *name, const char *raw)
{
	static const char *const kinds[] = {
		"JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:"};
	char *function = name->text, *file;
	size_t kind = 0;
	uint32_t column;

	while (kind < ARRAY_SIZE(kinds) && !text_starts_with(raw, kinds[kind]))
		kind++;
	if (kind == ARRAY_SIZE(kinds))
		return false;
	raw += strlen(kinds[kind]);
	/* An "o" before the mark is for code that is entered from within a loop. */
	raw += raw[0] == 'o' && strspn(raw + 1, TIERS);
	snprintf(function, JIT_NAME_MAX + 1, "%s", raw + strspn(raw, TIERS));
	/* Both a getter's name and a path may hold a space. */
	file = strstr(function, " /") ?: strstr(function, " file:") ?: strrchr(function, ' ');
	if (!file || !take_number(file, &column))
		return false;
	if (!take_number(file, &name->line.line))
		name->line.line = column;
	*file++ = '\0';
	if (!*function) {
		function = file + strlen(file) + 1;
		memcpy(stpcpy(function, "(anonymous "), path_base(file),
		       strlen(path_base(file)) + 1);
		snprintf(function + strlen(function), 16, ":%u)", name->line.line);
	}
	name->line.name = function;
	name->line.file = file;
	return true;
}

const struct perf_map_dialect v8_dialect = {
	.names_flags = "--perf-basic-prof",
	.frames_flag = "--interpreted-frames-native-stack",
	.frames_loss = "functions that are not compiled yet have no names",
	.variables_before = {"NODE_OPTIONS="},
	.parse_name = parse_name,
	.names_are_distinctive = true,
};
