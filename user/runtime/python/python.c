/*
 * CPython: how to recognise it and tell its versions apart. Its frames are walked in BPF, by
 * bpf/runtimes/python/.
 */
#include "base/text.h"
#include "profile/language.h"
#include "runtime/mapped_file.h"
#include "runtime/python/generated.h"
#include "runtime/python/layout.h"
#include "runtime/python/lines.h"
#include "runtime/table.h"

/* In Py_Version. Until the first release candidate, the structures may still change. */
#define RELEASE_LEVEL(hex) ((hex) >> 4 & 0xf)
#define RELEASE_CANDIDATE 0xc
#define WHAT_WORKS "(those of the releases of 3.9 to 3.15 can)"

static bool exports(struct elf_file *file, const char *name)
{
	return runtime_symbol(file, name, &(Elf64_Sym){0});
}

/*
 * Returns the version as PY_VERSION_HEX, or 0 before 3.9. Before 3.11 there is no Py_Version, so
 * the version is told by the functions that the file exports.
 */
static uint32_t read_version(struct elf_file *file)
{
	Elf64_Sym symbol;
	uint32_t hex;

	if (runtime_symbol(file, "Py_Version", &symbol))
		return elf_file_read_address(file, symbol.st_value, &hex, sizeof(hex)) ? 0 : hex;
	if (exports(file, "PyIter_Send"))
		return 0x030a00f0;
	return exports(file, "PyCMethod_New") ? 0x030900f0 : 0;
}

static int recognise(struct elf_file *file, uint64_t origin, struct interpreter *interpreter,
		     struct bd_error *error)
{
	Elf64_Sym state, code_type, loop, entry, jit_entry;

	/* A program that links to libpython may hold copies of its variables, but not of this. */
	if (!exports(file, "PyEval_EvalFrameEx"))
		return -ENOENT;

	uint32_t hex = read_version(file), version = hex >> 16;
	bool is_preview = RELEASE_LEVEL(hex) < RELEASE_CANDIDATE;
	uint64_t table[PYTHON_TABLE_WORDS] = {0};

	if (!hex)
		return fail(error, -ENOTSUP,
			    "the frames of a Python before 3.9 cannot be read " WHAT_WORKS);
	if (!python_is_known(version) || is_preview ||
	    !runtime_symbol(file, "_PyRuntime", &state) ||
	    !runtime_symbol(file, "PyCode_Type", &code_type) ||
	    !runtime_symbol(file, "_PyEval_EvalFrameDefault", &loop))
		return fail(error, -ENOTSUP,
			    "the frames of %sPython %u.%u cannot be read " WHAT_WORKS,
			    is_preview ? "a preview of " : "", hex >> 24, hex >> 16 & 0xff);
	/* Only some versions have a table, and one that is missing is found to be damaged. */
	elf_file_read_address(file, state.st_value, table, sizeof(table));
	if (!python_lay_out(python_of(interpreter), hex, table))
		return fail(error, -ENOTSUP,
			    "the frames of this Python %u.%u cannot be read, since its table of "
			    "offsets is not that of a release",
			    hex >> 24, hex >> 16 & 0xff);
	interpreter->version = version;
	interpreter->loop = loop.st_value - origin;
	interpreter->loop_size = loop.st_size;
	if (runtime_symbol(file, "PyEval_EvalCode", &entry)) {
		interpreter->entry = entry.st_value - origin;
		interpreter->entry_size = entry.st_size;
	}
	python_of(interpreter)->state = state.st_value - origin;
	python_of(interpreter)->code_type = code_type.st_value - origin;
	if (runtime_symbol(file, "_PyJIT_Entry", &jit_entry)) {
		python_of(interpreter)->jit_entry = jit_entry.st_value - origin;
		python_of(interpreter)->jit_entry_size = jit_entry.st_size;
	}
	return 0;
}

static const char *short_file(const char *path)
{
	const char *base = path_base(path);

	if (base == path || !text_starts_with(base, "__"))
		return base;

	/* __init__.py and __main__.py go by their package. */
	const char *slash = memrchr(path, '/', base - 1 - path);

	return slash ? slash + 1 : path;
}

/* From 3.13, such a frame lies under each __init__, to check what that returns. */
static bool is_hidden(const struct interpreted_function *function)
{
	return strcmp(function->name, "__init__") == 0 && strcmp(function->file, "__init__") == 0;
}

static bool shares_stacks(const char *path)
{
	return text_starts_with(path_base(path), "_greenlet.");
}

static const struct interpreter_type interpreter_type = {
	.walk = RUNTIME_PYTHON,
	.command = "python3",
	.module = MODULE_PYTHON,
	.lock_wait = "[waiting for the GIL]",
	.recognise = recognise,
	.line_at = python_line_at,
	.short_file = short_file,
	.is_hidden = is_hidden,
	.shares_stacks = shares_stacks,
};

const struct runtime python_runtime = {
	.name = "Python",
	.name_frame = python_name_frame,
	.unwind_frame = python_unwind_frame,
	.interpreter = &interpreter_type,
};
