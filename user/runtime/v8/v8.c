/*
 * V8, as Node has it. All its code keeps frame pointers, and is named by its perf map. Its builtins
 * are code that its own compiler made, embedded in the program or in libnode as one block.
 */
#include <stdio.h>

#include "base/text.h"
#include "runtime/frame_pointer.h"
#include "runtime/perf_map/dialect.h"
#include "runtime/table.h"
#include "unwind/generated.h"

#define NAMES_SEARCHED_MAX (8 * MIB)
#define V8_PREFIX "_ZN2v8"

static bool owns_file(const char *path)
{
	const char *file = path_base(path);

	return text_starts_with(file, "libnode.so") || strcmp(file, "node") == 0 ||
	       strcmp(file, "nodejs") == 0;
}

/* Its interface is exported, for add-ons, so this holds for a stripped file too. */
static bool exports_v8(struct elf_file *file)
{
	size_t size = MIN(elf_file_dynamic(file, DT_STRSZ), NAMES_SEARCHED_MAX);
	AUTO_FREE char *names = malloc(size + 1);
	struct elf_section section;

	return names && elf_file_dynamic_table(file, DT_STRTAB, size, &section) &&
	       !elf_file_read_once(file, section.offset, names, size) &&
	       memmem(names, size, V8_PREFIX, strlen(V8_PREFIX));
}

static unwind_rule_fn *embedded_code(struct elf_file *file)
{
	return exports_v8(file) ? generated_rule_in_file : NULL;
}

static int unwind_frame(struct runtime_process *process, struct runtime_step *step)
{
	(void)process;
	return step_by_frame_pointer(step, FRAME_POINTERS_KEPT);
}

static void advise(struct runtime_process *process)
{
	bool *has_advised = process->shared;

	if (MACHINE_ELF == EM_AARCH64 && !*has_advised)
		log_notice(process->host->log,
			   "Node (pid %u): on arm64, stacks are cut at V8's builtins",
			   process->pid);
	*has_advised = true;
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

static const struct perf_map_dialect dialect = {
	.names_flags = "--perf-basic-prof",
	.frames_flag = "--interpreted-frames-native-stack",
	.frames_loss = "functions that are not compiled yet have no names",
	.variables_before = {"NODE_OPTIONS="},
	.parse_name = parse_name,
	.names_are_distinctive = true,
};

const struct runtime v8_runtime = {
	.name = "Node",
	.owns_file = owns_file,
	.shared_size = sizeof(bool),
	.unwind_frame = unwind_frame,
	.advise = advise,
	.embedded_code = embedded_code,
	.perf_map = &dialect,
};
