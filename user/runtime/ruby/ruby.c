/*
 * Ruby: its versions, how to tell them apart, and the names of its methods. Its frames are walked
 * in BPF, by bpf/runtimes/ruby/.
 */
#include <stdio.h>

#include "base/text.h"
#include "profile/language.h"
#include "runtime/interpreter.h"
#include "runtime/mapped_file.h"
#include "runtime/ruby/anchors.h"
#include "runtime/ruby/hidden.h"
#include "runtime/ruby/jit.h"
#include "runtime/table.h"
#include "runtime/thread_local.h"

#define GC_CHECK_BYTES_MAX 96

/* The first release that has each layout. */
static const struct release {
	unsigned int major, minor, patch;
} releases[] = {{3, 1, 0}, {3, 2, 0}, {3, 3, 0}, {3, 4, 0}, {4, 0, 0}, {4, 0, 6}};

#define BY_RELEASE(...) ((const uint16_t[ARRAY_SIZE(releases)]){__VA_ARGS__}[column])
#define NONE 0 /* the release has no such field */

/* tests/unit/test_ruby_layouts.py checks these against each release itself. */
static struct ruby_layout layout_of(size_t column)
{
	/* clang-format off */
	return (struct ruby_layout){
		/*                                 3.1   3.2   3.3   3.4   4.0 4.0.6 */
		.frame_bytes         = BY_RELEASE(  64,   64,   56,   56,   56,   56),
		.thread_native       = BY_RELEASE(NONE,   40,   40,   40,   40,   40),
		.thread_context      = BY_RELEASE(  40,   48,   48,   48,   48,   48),
		.thread_blocking     = BY_RELEASE( 168,  120,  248,  248,  256,  264),
		.thread_unblock      = BY_RELEASE( 248,  200,  328,  328,  336,  344),
		.thread_name         = BY_RELEASE( 352,  304,  432,  448,  448,  456),
		.ractor_running      = BY_RELEASE( 520,  520,  384,  384,  312,  320),
		.vm_shapes           = BY_RELEASE(NONE,  376, NONE, NONE, NONE, NONE),
		.body_lines          = BY_RELEASE( 120,  112,  112,  112,  112,  112),
		.body_line_count     = BY_RELEASE( 136,  128,  128,  128,  128,  128),
		.body_line_ranks     = BY_RELEASE( 144,  136,  136,  136,  136,  136),
		.body_parent         = BY_RELEASE( 168,  160,  160,  160,  168,  168),
		.class_path          = BY_RELEASE(NONE, NONE,  152,  152,  152,  152),
		.class_attached      = BY_RELEASE(NONE, NONE,  128,  128,  136,  136),
		.class_singleton_bit = BY_RELEASE(  12,   12,   12,   13,   13,   13),
		.string_embedded     = BY_RELEASE(  16,   24,   24,   24,   24,   24),
		.last_operator       = BY_RELEASE( 169,  169,  169,  170,  171,  171),
		.first_serial        = BY_RELEASE( 238,  241,  241,  246,  251,  251),
		.undefined           = BY_RELEASE(  52,   36,   36,   36,   36,   36),
		.nil                 = BY_RELEASE(   8,    4,    4,    4,    4,    4),
	};
	/* clang-format on */
}

/* On arm64 a mutex of glibc is 8 bytes larger, which moves the fields after it. */
static void widen_mutexes(struct ruby_layout *layout)
{
	layout->thread_unblock += 8;
	layout->thread_name += 8;
	layout->ractor_running += 2 * 8;
	layout->vm_shapes += layout->vm_shapes ? 2 * 8 : 0;
}

/* The column of the table for a release, or -1. */
static int column_of(const struct release *release)
{
	for (int i = ARRAY_SIZE(releases) - 1; i >= 0; i--) {
		if (releases[i].major == release->major && releases[i].minor == release->minor &&
		    releases[i].patch <= release->patch)
			return i;
	}
	return -1;
}

/* Reads the start of an exported constant or function. Returns how many bytes it has read. */
static size_t read_export(struct elf_file *file, const char *name, void *bytes, size_t size)
{
	Elf64_Sym symbol;

	if (!runtime_symbol(file, name, &symbol))
		return 0;
	size = MIN(size, symbol.st_size);
	return elf_file_read_address(file, symbol.st_value, bytes, size) ? 0 : size;
}

static bool read_release(struct elf_file *file, struct release *release)
{
	char text[16] = "", *next = text;
	unsigned int *parts[] = {&release->major, &release->minor, &release->patch};

	read_export(file, "ruby_version", text, sizeof(text) - 1);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		const char *start = next;
		unsigned long part = strtoul(start, &next, 10);

		if (next == start || part > UINT8_MAX)
			return false;
		*parts[i] = part;
		next += *next == '.';
	}
	return true;
}

static int recognise(struct elf_file *file, uint64_t origin, struct interpreter *interpreter,
		     struct bd_error *error)
{
	struct ruby_interpreter *ruby = ruby_of(interpreter);
	bool is_arm64 = file->header.e_machine == EM_AARCH64;
	uint8_t code[GC_CHECK_BYTES_MAX];
	/* A program that links to libruby may hold copies of its constants, but not of this. */
	size_t code_size = read_export(file, "rb_during_gc", code, sizeof(code));
	struct release release;
	int32_t patch_level = 0;

	if (!code_size || !read_release(file, &release))
		return -ENOENT;
	read_export(file, "ruby_patchlevel", &patch_level, sizeof(patch_level));

	int column = column_of(&release);

	if (column < 0 || patch_level < 0 || !runtime_thread_locals(file, origin, &ruby->locals))
		return fail(
			error, -ENOTSUP,
			"the frames of %sRuby %u.%u cannot be read (releases of 3.1 to 4.0 can)",
			patch_level < 0 ? "a preview of " : "", release.major, release.minor);
	interpreter->version = RUBY_VERSION(release.major, release.minor);
	ruby->layout = layout_of(column);
	if (is_arm64 && !ruby->locals.is_musl)
		widen_mutexes(&ruby->layout);
	ruby->gc = (is_arm64 ? ruby_gc_flag_arm64 : ruby_gc_flag_x86_64)(code, code_size);
	ruby_guess_symbol_table(file, origin, ruby->layout.first_serial, ruby->symbol_tables);
	return 0;
}

/* The length of "block in " or "block (2 levels) in " at the start of a label, or 0. */
static int block_prefix(const char *label)
{
	const char *end = strstr(label, " in ");

	return end && text_starts_with(label, "block ") ? (int)(end - label + strlen(" in ")) : 0;
}

/* Names are those of the backtraces of Ruby 3.4, which leave out a class that has no name yet. */
static void show(const struct interpreted_function *function, char *name, size_t size)
{
	const char *label = function->name, *class = function->scope;
	int prefix = block_prefix(label);

	if (function->kind == RUBY_MAIN_SCRIPT)
		snprintf(name, size, "<main>");
	else if (function->kind == RUBY_REQUIRED_SCRIPT)
		snprintf(name, size, "<top (required)>");
	else if (!*class || *class == '#')
		snprintf(name, size, "%s", label);
	else
		snprintf(name, size, "%.*s%s%c%s", prefix, label, class,
			 function->kind == RUBY_SINGLETON_METHOD ? '.' : '#', label + prefix);
}

static const char *short_file(const char *path)
{
	if (text_starts_with(path, "(eval"))
		return "eval";
	/* A built-in method has one name, whether this version or its JIT has it in C or in Ruby.
	 */
	return text_starts_with(path, "<internal:") ? "" : path_base(path);
}

/* Generated code stores its pc only when it makes a call, so the line would be an old one. */
static void revise(struct interleaving *interleaving)
{
	if (interleaving->stack->depth && interleaving->native_count &&
	    interleaving->places[0].is_generated)
		interleaving->raw[0].position = 0;
}

static const struct interpreter_type interpreter_type = {
	.walk = RUNTIME_RUBY,
	.command = "ruby",
	.module = MODULE_RUBY,
	.lock_wait = "[waiting for the GVL]",
	.collecting = "[garbage collection]",
	.recognise = recognise,
	.show = show,
	.short_file = short_file,
	.revise = revise,
	.interleave = ruby_interleave,
};

const struct runtime ruby_runtime = {
	.name = "Ruby",
	.name_frame = ruby_name_generated,
	.unwind_frame = ruby_unwind_generated,
	.interpreter = &interpreter_type,
};
