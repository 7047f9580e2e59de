#include "runtime/perf_map/runtimes.h"

#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

#define ARGUMENTS_MAX (4 * MIB)

/* Between the flags in an environment variable. */
#define SEPARATORS " \t\n\"'"

/* Words that each end in a zero byte, as /proc lists arguments and the environment. */
struct word_list {
	const char *text;
	size_t size;
};

static const struct runtime {
	const char *name;
	const char *names_flags, *names_otherwise;
	const char *frames_flag, *frames_loss, *frames_flag_undone;
	/* The variables that the runtime takes flags from, before its command line and after it. */
	const char *variables_before[2], *variable_after;
} runtimes[JIT_RUNTIMES] = {
	[JIT_NODE] = {"Node", "--perf-basic-prof", "", "--interpreted-frames-native-stack",
		      "functions that are not compiled yet have no names",
		      .variables_before = {"NODE_OPTIONS="}},
	[JIT_JVM] = {"Java",
		     "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
		     " (a JVM that outlives the recording gives its names to --jvm-attach)",
		     "-XX:+PreserveFramePointer",
		     "its stacks are cut in compiled code",
		     "-XX:-PreserveFramePointer",
		     {"JAVA_TOOL_OPTIONS=", "JDK_JAVA_OPTIONS="},
		     "_JAVA_OPTIONS="},
	[JIT_ERLANG] = {"Erlang", "+JPperf true", ""},
};

enum jit_runtime jit_runtime_of(const char *path)
{
	const char *file = path_base(path);

	if (text_starts_with(file, "libjvm.so"))
		return JIT_JVM;
	if (text_starts_with(file, "libnode.so") || strcmp(file, "node") == 0 ||
	    strcmp(file, "nodejs") == 0)
		return JIT_NODE;
	return strcmp(file, "beam.smp") == 0 ? JIT_ERLANG : JIT_OTHER;
}

bool jit_is_dump_path(const char *path)
{
	return text_starts_with(path_base(path), "jit-") && text_ends_with(path, ".dump");
}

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
static void note_word(const struct runtime *runtime, const char *word, size_t length, bool *is_set)
{
	if (is_flag(word, length, runtime->frames_flag))
		*is_set = true;
	else if (is_flag(word, length, runtime->frames_flag_undone))
		*is_set = false;
}

static void note_variable(const struct runtime *runtime, struct word_list environment,
			  const char *prefix, bool *is_set)
{
	for (size_t offset = 0; prefix && offset < environment.size;) {
		const char *entry = environment.text + offset;

		offset += strlen(entry) + 1;
		if (!text_starts_with(entry, prefix))
			continue;
		for (const char *at = entry + strlen(prefix); *at; at += strspn(at, SEPARATORS)) {
			size_t length = strcspn(at, SEPARATORS);

			note_word(runtime, at, length, is_set);
			at += length;
		}
		return;
	}
}

/* Whether `word` is the class, jar or module that `java` runs. What follows is not the JVM's. */
static bool is_java_program(const char *previous, const char *word)
{
	bool is_value =
		strcmp(previous, "-cp") == 0 || strcmp(previous, "-classpath") == 0 ||
		strcmp(previous, "-p") == 0 ||
		(text_starts_with(previous, "--") && !strchr(previous, '=') &&
		 strcmp(previous, "--module") != 0 && strcmp(previous, "--enable-preview") != 0);

	return text_starts_with(word, "--module=") || (*word != '-' && *word != '@' && !is_value);
}

static void note_arguments(const struct runtime *runtime, struct word_list arguments, bool *is_set)
{
	const char *previous = arguments.text;
	bool is_java = strcmp(path_base(previous), "java") == 0;

	for (const char *word = previous + strlen(previous) + 1;
	     word < arguments.text + arguments.size &&
	     !(is_java && is_java_program(previous, word));
	     previous = word, word += strlen(word) + 1) {
		/* The JDK's other tools pass such words on to their JVM. */
		const char *flag = text_starts_with(word, "-J") ? word + 2 : word;

		note_word(runtime, flag, strlen(flag), is_set);
	}
}

enum jit_flag jit_runtime_frames_flag(enum jit_runtime runtime, int proc)
{
	const struct runtime *it = &runtimes[runtime];
	AUTO_FREE char *command = NULL;
	AUTO_FREE char *variables = NULL;
	size_t command_size = 0, variables_size = 0;
	bool is_set = false;

	/* The command line is empty while a process ends. */
	if (!it->frames_flag ||
	    read_file_at(proc, "cmdline", ARGUMENTS_MAX, &command, &command_size) || !command_size)
		return JIT_FLAG_UNKNOWN;
	if (read_file_at(proc, "environ", ARGUMENTS_MAX, &variables, &variables_size))
		variables_size = 0;

	const struct word_list environment = {variables, variables_size};

	for (size_t i = 0; i < ARRAY_SIZE(it->variables_before); i++)
		note_variable(it, environment, it->variables_before[i], &is_set);
	note_arguments(it, (struct word_list){command, command_size}, &is_set);
	note_variable(it, environment, it->variable_after, &is_set);
	return is_set ? JIT_FLAG_SET : JIT_FLAG_MISSING;
}

void jit_runtime_advise(enum jit_runtime runtime, unsigned int lacks, uint32_t pid,
			const struct logger *log)
{
	const struct runtime *it = &runtimes[runtime];
	bool frames = lacks & JIT_LACKS_FRAMES;

	if (lacks & JIT_LACKS_NAMES)
		log_notice(log, "%s (pid %u) has not named its code: start it with %s%s%s%s",
			   it->name, pid, it->names_flags, frames ? " " : "",
			   frames ? it->frames_flag : "", it->names_otherwise);
	else
		log_notice(log, "%s (pid %u): %s; start it with %s", it->name, pid, it->frames_loss,
			   it->frames_flag);
}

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
static bool parse_v8(struct jit_name *name, const char *raw)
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
	snprintf(function, JIT_NAME_MAX + 1, "%s", raw + strspn(raw, "*~^+'"));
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

/* "long package.Class.method(int, long)". Overloads get one name. */
static void parse_java(struct jit_name *name, const char *raw)
{
	const char *method = raw + strcspn(raw, " (");
	size_t length = *method == ' ' ? strcspn(++method, " (") : 0;

	if (!length || method[length] != '(' || !memchr(method, '.', length) ||
	    !text_ends_with(raw, ")"))
		return;
	snprintf(name->text, sizeof(name->text), "%.*s", (int)length, method);
	name->line.name = name->text;
}

void jit_name_parse(struct jit_name *name, enum jit_runtime runtime, const char *raw)
{
	name->line = (struct source_line){.name = raw, .system_name = raw};
	/* Its perf map has this mark before each name, and its jitdump file has not. */
	if (runtime == JIT_ERLANG && raw[0] == '$' && raw[1])
		name->line.name++;
	else if (!parse_v8(name, raw) && runtime == JIT_JVM)
		parse_java(name, raw);
}
