#include "jit/runtimes.h"

#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

#define ARGUMENTS_MAX (4 * MIB)

static const struct runtime {
	const char *name;
	const char *names_flags, *names_otherwise;
	const char *frames_flag, *frames_loss, *frames_flag_undone;
} runtimes[JIT_RUNTIMES] = {
	[JIT_NODE] = {"Node", "--perf-basic-prof", "", "--interpreted-frames-native-stack",
		      "functions that are not compiled yet have no names"},
	[JIT_JVM] = {"Java", "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
		     " (a JVM that outlives the recording gives its names to --jvm-attach)",
		     "-XX:+PreserveFramePointer", "its stacks are cut in compiled code",
		     "-XX:-PreserveFramePointer"},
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

static const char *last_mention(const char *text, size_t size, const char *flag)
{
	const char *last = NULL;

	for (const char *at = text;
	     flag && (at = memmem(at, text + size - at, flag, strlen(flag)));)
		last = at++;
	return last;
}

/* A later word overrides an earlier one. False if the file cannot be read, or is empty. */
static bool read_flag(int proc, const char *file, const struct runtime *runtime, bool *is_set)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	if (read_file_at(proc, file, ARGUMENTS_MAX, &text, &size))
		return false;
	/* V8 takes either between words. */
	for (char *at = text; (at = memchr(at, '_', text + size - at));)
		*at = '-';

	const char *set = last_mention(text, size, runtime->frames_flag);
	const char *undone = last_mention(text, size, runtime->frames_flag_undone);

	if (set || undone)
		*is_set = set && (!undone || set > undone);
	return size;
}

enum jit_flag jit_runtime_frames_flag(enum jit_runtime runtime, int proc)
{
	bool is_set = false;

	read_flag(proc, "environ", &runtimes[runtime], &is_set);
	/* The command line is empty while a process ends. */
	if (!runtimes[runtime].frames_flag ||
	    !read_flag(proc, "cmdline", &runtimes[runtime], &is_set))
		return JIT_FLAG_UNKNOWN;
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
