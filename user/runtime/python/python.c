/*
 * CPython: its versions, how to tell them apart, and their line tables. Its frames are walked in
 * BPF, by bpf/runtimes/python/.
 */
#include "base/text.h"
#include "runtime/interpreter.h"
#include "runtime/mapped_file.h"
#include "runtime/table.h"
#include "runtimes/python/layout.h"

#define VERSION(major, minor) ((major) << 8 | (minor))
#define OLDEST VERSION(3, 9)
#define NEWEST VERSION(3, 14)
/* In Py_Version. Until the first release candidate, the structures may still change. */
#define RELEASE_LEVEL(hex) ((hex) >> 4 & 0xf)
#define RELEASE_CANDIDATE 0xc

/* The decoders of line tables return 0 if no entry covers the instruction. */

/* Pairs of steps: in bytes, then in lines. */
static int64_t line_from_steps(struct cursor table, int64_t line, int64_t offset)
{
	for (int64_t start = 0; cursor_left(&table) >= 2;) {
		start += cursor_u8(&table);
		if (start > offset)
			return line;
		line += (int8_t)cursor_u8(&table);
	}
	/* No entry ends the last line. A table that was cut short looks alike, and gives none. */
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

static bool is_known(uint32_t version)
{
	return version >= OLDEST && version <= NEWEST;
}

#define BY_VERSION(...) ((const uint16_t[NEWEST - OLDEST + 1]){__VA_ARGS__}[version - OLDEST])
#define NONE 0 /* the version has no such field */

/* tests/unit/test_python_layouts.py checks these against each version's own headers. */
static struct python_layout layout_of(uint32_t version)
{
	/* clang-format off */
	return (struct python_layout){
		/*                                  3.9  3.10  3.11  3.12  3.13  3.14 */
		.runtime_interpreters = BY_VERSION(  32,   32,   40,   40,  632,  808),
		.runtime_gil          = BY_VERSION( 352,  352,  360, NONE, NONE, NONE),
		.interpreter_next     = BY_VERSION(   0,    0,    0,    0, 7264, 7272),
		.interpreter_threads  = BY_VERSION(   8,    8,   16,   72, 7344, 7344),
		.interpreter_gil      = BY_VERSION(NONE, NONE, NONE,  384,   16,   16),
		.thread_next          = BY_VERSION(   8,    8,    8,    8,    8,    8),
		.thread_id            = BY_VERSION( 176,  176,  152,  136,  152,  152),
		.thread_frame         = BY_VERSION(  24,   24, NONE, NONE,   72,   72),
		.thread_c_frame       = BY_VERSION(NONE, NONE,   56,   56, NONE, NONE),
		.c_frame_frame        = BY_VERSION(NONE, NONE,    8,    0, NONE, NONE),
		.c_frame_previous     = BY_VERSION(NONE, NONE,   16,    8, NONE, NONE),
		.frame_previous       = BY_VERSION(  24,   24,   48,    8,    8,    8),
		.frame_code           = BY_VERSION(  32,   32,   32,    0,    0,    0),
		.frame_index          = BY_VERSION( 104,   96, NONE, NONE, NONE, NONE),
		.frame_instruction    = BY_VERSION(NONE, NONE,   56,   56,   56,   56),
		.frame_is_entry       = BY_VERSION(NONE, NONE,   68, NONE, NONE, NONE),
		.frame_owner          = BY_VERSION(NONE, NONE, NONE,   70,   70,   74),
		.code_name            = BY_VERSION( 112,  112,  128,  128,  128,  128),
		.code_file            = BY_VERSION( 104,  104,  112,  112,  112,  112),
		.code_first_line      = BY_VERSION(  40,   40,   72,   68,   68,   68),
		.code_lines           = BY_VERSION( 120,  120,  136,  136,  136,  136),
		.code_instructions    = BY_VERSION(NONE, NONE,  184,  192,  200,  208),
		.ascii_characters     = BY_VERSION(  48,   48,   48,   40,   40,   40),
		.compact_characters   = BY_VERSION(  72,   72,   72,   56,   56,   56),
	};
	/* clang-format on */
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

	uint32_t hex = read_version(file), version = hex >> 16;
	const char *variant = RELEASE_LEVEL(hex) < RELEASE_CANDIDATE ? "a preview of "
			      : exports(file, "_Py_DecRefShared")    ? "free-threaded "
								     : "";

	if (!hex)
		return fail(error, -ENOTSUP, "the frames of a Python before 3.9 cannot be read");
	if (!is_known(version) || *variant || !runtime_symbol(file, "_PyRuntime", &state) ||
	    !runtime_symbol(file, "PyCode_Type", &code_type) ||
	    !runtime_symbol(file, "_PyEval_EvalFrameDefault", &loop))
		return fail(error, -ENOTSUP, "the frames of %sPython %u.%u cannot be read", variant,
			    hex >> 24, hex >> 16 & 0xff);
	interpreter->version = version;
	interpreter->loop = loop.st_value - origin;
	interpreter->loop_size = loop.st_size;
	python_of(interpreter)->state = state.st_value - origin;
	python_of(interpreter)->code_type = code_type.st_value - origin;
	python_of(interpreter)->layout = layout_of(version);
	return 0;
}

static int64_t line_from_table(const struct interpreted_function *function, int64_t position)
{
	if (function->version == VERSION(3, 9))
		return line_from_steps(function->lines, function->first_line, position);
	if (function->version == VERSION(3, 10))
		return line_from_ranges(function->lines, function->first_line, position);
	return line_from_locations(function->lines, function->first_line, position);
}

static uint32_t line_at(const struct interpreted_function *function, int64_t position)
{
	int64_t line = function->first_line;

	/* Just before the first instruction, a function has not begun. */
	if (position < -2 || !is_known(function->version))
		return 0;
	if (position >= 0)
		line = function->lines.size ? line_from_table(function, position) : 0;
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
