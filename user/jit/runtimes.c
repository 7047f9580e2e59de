#include "jit/runtimes.h"

#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

#define ARGUMENTS_MAX (4 * MIB)

static const struct runtime {
	const char *name;
	const char *names_flags, *names_otherwise;
	const char *frames_flag, *frames_loss;
} runtimes[JIT_RUNTIMES] = {
	[JIT_NODE] = {"Node", "--perf-basic-prof", "", "--interpreted-frames-native-stack",
		      "functions that are not compiled yet have no names"},
	[JIT_JVM] = {"Java", "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
		     " (a JVM that outlives the recording gives its names to --jvm-attach)",
		     "-XX:+PreserveFramePointer", "its stacks are cut or lack callers"},
};

enum jit_runtime jit_runtime_of(const char *path)
{
	const char *file = path_base(path);

	if (text_starts_with(file, "libjvm.so"))
		return JIT_JVM;
	if (text_starts_with(file, "libnode.so") || strcmp(file, "node") == 0 ||
	    strcmp(file, "nodejs") == 0)
		return JIT_NODE;
	return JIT_OTHER;
}

bool jit_is_dump_path(const char *path)
{
	return text_starts_with(path_base(path), "jit-") && text_ends_with(path, ".dump");
}

/* Also true if the file cannot be read, or is empty, as it is while a process ends. */
static bool may_hold(int proc, const char *file, const char *flag)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	if (read_file_at(proc, file, ARGUMENTS_MAX, &text, &size))
		return true;
	/* V8 takes either between words. */
	for (char *at = text; (at = memchr(at, '_', text + size - at));)
		*at = '-';
	return (!size && strcmp(file, "cmdline") == 0) || memmem(text, size, flag, strlen(flag));
}

bool jit_runtime_lacks_frames(enum jit_runtime runtime, int proc)
{
	const char *flag = runtimes[runtime].frames_flag;

	return flag && !may_hold(proc, "environ", flag) && !may_hold(proc, "cmdline", flag);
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
	if (!parse_v8(name, raw) && runtime == JIT_JVM)
		parse_java(name, raw);
}
