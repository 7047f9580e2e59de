#include "runtime/perf_map/dialect.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "runtime/table.h"

#define ARGUMENTS_MAX (4 * MIB)

/* Between the flags in an environment variable. */
#define SEPARATORS " \t\n\"'"

/* V8 takes either a dash or an underscore between words. */
static bool is_flag(const char *word, size_t length, const char *flag)
{
	if (!flag || length != strlen(flag))
		return false;
	for (size_t i = 0; i < length; i++) {
		if ((word[i] == '_' ? '-' : word[i]) != flag[i])
			return false;
	}
	return true;
}

/* A later word overrides an earlier one. */
static void note_word(const struct perf_map_dialect *dialect, const char *word, size_t length,
		      bool *is_set)
{
	if (is_flag(word, length, dialect->frames_flag))
		*is_set = true;
	else if (is_flag(word, length, dialect->frames_flag_undone))
		*is_set = false;
}

static void note_variable(const struct perf_map_dialect *dialect, struct cursor environment,
			  const char *prefix, bool *is_set)
{
	while (prefix && cursor_left(&environment)) {
		const char *entry = cursor_string(&environment);

		if (!text_starts_with(entry, prefix))
			continue;
		for (const char *at = entry + strlen(prefix); *at; at += strspn(at, SEPARATORS)) {
			size_t length = strcspn(at, SEPARATORS);

			note_word(dialect, at, length, is_set);
			at += length;
		}
		return;
	}
}

static void note_arguments(const struct perf_map_dialect *dialect, struct cursor arguments,
			   bool *is_set)
{
	const char *program = cursor_string(&arguments), *previous = program;

	while (cursor_left(&arguments)) {
		const char *word = cursor_string(&arguments);
		const char *flag =
			dialect->flag_in ? dialect->flag_in(program, previous, word) : word;

		if (!flag)
			return;
		note_word(dialect, flag, strlen(flag), is_set);
		previous = word;
	}
}

enum jit_flag jit_runtime_frames_flag(const struct runtime *runtime, int proc)
{
	const struct perf_map_dialect *dialect = runtime->perf_map;
	AUTO_FREE char *command = NULL;
	AUTO_FREE char *variables = NULL;
	size_t command_size = 0, variables_size = 0;
	struct cursor environment = {0};
	bool is_set = false;

	/* The command line is empty while a process ends. */
	if (!dialect->frames_flag ||
	    read_file_at(proc, "cmdline", ARGUMENTS_MAX, &command, &command_size) || !command_size)
		return JIT_FLAG_UNKNOWN;
	/* Each word ends in a zero byte. The last may have only the one that reading has added. */
	if (!read_file_at(proc, "environ", ARGUMENTS_MAX, &variables, &variables_size))
		environment = cursor_over(variables, variables_size + 1);
	for (size_t i = 0; i < ARRAY_SIZE(dialect->variables_before); i++)
		note_variable(dialect, environment, dialect->variables_before[i], &is_set);
	note_arguments(dialect, cursor_over(command, command_size + 1), &is_set);
	note_variable(dialect, environment, dialect->variable_after, &is_set);
	return is_set ? JIT_FLAG_SET : JIT_FLAG_MISSING;
}

void jit_name_parse(struct jit_name *name, const struct runtime *runtime, const char *raw)
{
	name->line = (struct source_line){.name = raw, .system_name = raw};
	for (size_t i = 0; runtime_table[i]; i++) {
		const struct perf_map_dialect *dialect = runtime_table[i]->perf_map;

		if (dialect && dialect->parse_name &&
		    (runtime_table[i] == runtime || dialect->names_are_distinctive) &&
		    dialect->parse_name(name, raw))
			return;
	}
}
