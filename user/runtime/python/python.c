/*
 * CPython: its versions, how to tell them apart, and their line tables. Its frames are walked in
 * BPF, by bpf/runtimes/python/.
 */
#include "base/text.h"
#include "base/util.h"
#include "runtime/interpreter.h"
#include "runtime/mapped_file.h"
#include "runtime/table.h"
#include "runtimes/python/layout.h"

#define VERSION(major, minor) ((major) << 8 | (minor))
/* In Py_Version. Until the first release candidate, the structures may still change. */
#define RELEASE_LEVEL(hex) ((hex) >> 4 & 0xf)
#define RELEASE_CANDIDATE 0xc

struct python_version {
	uint32_t version;
	/* 0 if no entry covers the instruction. */
	int64_t (*line_at)(struct cursor table, int64_t line, int64_t position);
	struct python_layout layout;
};

/* Pairs of steps: in bytes, then in lines. */
static int64_t line_from_steps(struct cursor table, int64_t line, int64_t offset)
{
	for (int64_t start = 0; cursor_left(&table) >= 2;) {
		start += cursor_u8(&table);
		if (start > offset)
			return line;
		line += (int8_t)cursor_u8(&table);
	}
	/*
	 * No entry ends the last line. A table that was cut short ends the same way, and gives
	 * none.
	 */
	return table.size < LINE_TABLE_MAX ? line : 0;
}

/* Pairs of a length in bytes and a step in lines. The position counts instructions. */
static int64_t line_from_ranges(struct cursor table, int64_t line, int64_t index)
{
	for (int64_t end = 0; cursor_left(&table) >= 2;) {
		end += cursor_u8(&table);

		uint8_t step = cursor_u8(&table);
		bool has_line = step != 0x80;

		line += has_line ? (int8_t)step : 0;
		if (end / 2 > index)
			return has_line ? line : 0;
	}
	return 0;
}

/* Six bits a byte, low ones first, with the sign in the lowest. */
static int64_t take_signed(struct cursor *table)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 36; shift += 6) {
		uint8_t byte = cursor_u8(table);

		value |= (uint64_t)(byte & 0x3f) << shift;
		if (!(byte & 0x40))
			break;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Entries of several forms. Only the first byte of each has its top bit set. */
static int64_t line_from_locations(struct cursor table, int64_t line, int64_t offset)
{
	enum {
		ONE_LINE = 10,
		NO_COLUMNS = 13,
		LONG = 14,
		NO_LOCATION = 15
	};

	for (int64_t end = 0; cursor_left(&table);) {
		uint8_t head = cursor_u8(&table), form = head >> 3 & 0xf;

		if (!(head & 0x80))
			continue;
		if (form == NO_COLUMNS || form == LONG)
			line += take_signed(&table);
		else if (form >= ONE_LINE && form != NO_LOCATION)
			line += form - ONE_LINE;
		end += 2LL * ((head & 7) + 1);
		if (end > offset)
			return form == NO_LOCATION || table.failed ? 0 : line;
	}
	return 0;
}

/* tests/unit/test_python_layouts.py checks these against each version's own headers. */
static const struct python_version versions[] = {
	{VERSION(3, 9),
	 line_from_steps,
	 {.runtime_interpreters = 32,
	  .runtime_gil = 352,
	  .interpreter_next = 0,
	  .interpreter_threads = 8,
	  .thread_next = 8,
	  .thread_id = 176,
	  .thread_frame = 24,
	  .frame_previous = 24,
	  .frame_code = 32,
	  .frame_index = 104,
	  .code_name = 112,
	  .code_file = 104,
	  .code_first_line = 40,
	  .code_lines = 120,
	  .ascii_characters = 48,
	  .compact_characters = 72}},
	{VERSION(3, 10),
	 line_from_ranges,
	 {.runtime_interpreters = 32,
	  .runtime_gil = 352,
	  .interpreter_next = 0,
	  .interpreter_threads = 8,
	  .thread_next = 8,
	  .thread_id = 176,
	  .thread_frame = 24,
	  .frame_previous = 24,
	  .frame_code = 32,
	  .frame_index = 96,
	  .code_name = 112,
	  .code_file = 104,
	  .code_first_line = 40,
	  .code_lines = 120,
	  .ascii_characters = 48,
	  .compact_characters = 72}},
	{VERSION(3, 11),
	 line_from_locations,
	 {.runtime_interpreters = 40,
	  .runtime_gil = 360,
	  .interpreter_next = 0,
	  .interpreter_threads = 16,
	  .thread_next = 8,
	  .thread_id = 152,
	  .thread_c_frame = 56,
	  .c_frame_frame = 8,
	  .c_frame_previous = 16,
	  .frame_previous = 48,
	  .frame_code = 32,
	  .frame_instruction = 56,
	  .frame_is_entry = 68,
	  .code_name = 128,
	  .code_file = 112,
	  .code_first_line = 72,
	  .code_lines = 136,
	  .code_instructions = 184,
	  .ascii_characters = 48,
	  .compact_characters = 72}},
	{VERSION(3, 12),
	 line_from_locations,
	 {.runtime_interpreters = 40,
	  .interpreter_next = 0,
	  .interpreter_threads = 72,
	  .interpreter_gil = 384,
	  .thread_next = 8,
	  .thread_id = 136,
	  .thread_c_frame = 56,
	  .c_frame_frame = 0,
	  .c_frame_previous = 8,
	  .frame_previous = 8,
	  .frame_code = 0,
	  .frame_instruction = 56,
	  .frame_owner = 70,
	  .code_name = 128,
	  .code_file = 112,
	  .code_first_line = 68,
	  .code_lines = 136,
	  .code_instructions = 192,
	  .ascii_characters = 40,
	  .compact_characters = 56}},
	{VERSION(3, 13),
	 line_from_locations,
	 {.runtime_interpreters = 632,
	  .interpreter_next = 7264,
	  .interpreter_threads = 7344,
	  .interpreter_gil = 16,
	  .thread_next = 8,
	  .thread_id = 152,
	  .thread_frame = 72,
	  .frame_previous = 8,
	  .frame_code = 0,
	  .frame_instruction = 56,
	  .frame_owner = 70,
	  .code_name = 128,
	  .code_file = 112,
	  .code_first_line = 68,
	  .code_lines = 136,
	  .code_instructions = 200,
	  .ascii_characters = 40,
	  .compact_characters = 56}},
	{VERSION(3, 14),
	 line_from_locations,
	 {.runtime_interpreters = 808,
	  .interpreter_next = 7272,
	  .interpreter_threads = 7344,
	  .interpreter_gil = 16,
	  .thread_next = 8,
	  .thread_id = 152,
	  .thread_frame = 72,
	  .frame_previous = 8,
	  .frame_code = 0,
	  .frame_instruction = 56,
	  .frame_owner = 74,
	  .code_name = 128,
	  .code_file = 112,
	  .code_first_line = 68,
	  .code_lines = 136,
	  .code_instructions = 208,
	  .ascii_characters = 40,
	  .compact_characters = 56}},
};

static const struct python_version *find_version(uint32_t version)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		if (versions[i].version == version)
			return &versions[i];
	}
	return NULL;
}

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
	Elf64_Sym state, code_type, loop;

	/* A program that links to libpython may hold copies of its variables, but not of this. */
	if (!exports(file, "PyEval_EvalFrameEx"))
		return -ENOENT;

	uint32_t hex = read_version(file);
	const struct python_version *version = find_version(hex >> 16);
	const char *variant = RELEASE_LEVEL(hex) < RELEASE_CANDIDATE ? "a preview of "
			      : exports(file, "_Py_DecRefShared")    ? "free-threaded "
								     : "";

	if (!hex)
		return fail(error, -ENOTSUP, "the frames of a Python before 3.9 cannot be read");
	if (!version || *variant || !runtime_symbol(file, "_PyRuntime", &state) ||
	    !runtime_symbol(file, "PyCode_Type", &code_type) ||
	    !runtime_symbol(file, "_PyEval_EvalFrameDefault", &loop))
		return fail(error, -ENOTSUP, "the frames of %sPython %u.%u cannot be read", variant,
			    hex >> 24, hex >> 16 & 0xff);
	interpreter->version = version->version;
	interpreter->loop = loop.st_value - origin;
	interpreter->loop_size = loop.st_size;
	python_of(interpreter)->state = state.st_value - origin;
	python_of(interpreter)->code_type = code_type.st_value - origin;
	python_of(interpreter)->layout = version->layout;
	return 0;
}

static uint32_t line_at(const struct interpreted_function *function, int64_t position)
{
	const struct python_version *version = find_version(function->version);
	int64_t line = function->first_line;

	/* Just before the first instruction, a function has not begun. */
	if (position < -2 || !version)
		return 0;
	if (position >= 0)
		line = function->lines.size ? version->line_at(function->lines, line, position) : 0;
	return line > 0 && line <= INT32_MAX ? line : 0;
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
	.module = "[python]",
	.lock_wait = "[waiting for the GIL]",
	.recognise = recognise,
	.line_at = line_at,
	.short_file = short_file,
	.is_hidden = is_hidden,
	.shares_stacks = shares_stacks,
};

const struct runtime python_runtime = {.name = "Python", .interpreter = &interpreter_type};
