/*
 * PHP: its versions, how to tell them apart, and what its functions are called. Its frames are
 * walked in BPF, by bpf/runtimes/php/.
 */
#include "runtime/php/php.h"

#include <stdio.h>

#include "base/text.h"
#include "runtime/mapped_file.h"
#include "runtime/table.h"

#define VERSION(major, minor) ((major) << 8 | (minor))
/* Before 8.3 nothing that is exported tells the version, but this header of responses does. */
#define BANNER "X-Powered-By: PHP/"
#define BANNER_BYTES_MAX 48
#define SEARCH_STEP_BYTES (256 * KIB)
#define SEARCH_BYTES_MAX (256 * MIB)

struct release {
	unsigned long major, minor;
	bool is_preview; /* until the first release candidate, the structures may still change */
};

static const uint16_t versions[] = {VERSION(7, 4), VERSION(8, 0), VERSION(8, 1), VERSION(8, 2),
				    VERSION(8, 3), VERSION(8, 4), VERSION(8, 5)};

#define BY_VERSION(...) ((const uint16_t[ARRAY_SIZE(versions)]){__VA_ARGS__}[column])
#define NONE 0 /* the version has no such thing */

/* tests/unit/test_php_layouts.py checks these against each version's own headers. */
static struct php_layout layout_of(size_t column)
{
	/* clang-format off */
	return (struct php_layout){
		/*                                   7.4   8.0   8.1   8.2   8.3   8.4   8.5 */
		.globals_frame         = BY_VERSION( 488,  488,  488,  488,  488,  488,  512),
		.function_count        = BY_VERSION(  60,   68,   68,   80,   76,   96,   96),
		.function_oplines      = BY_VERSION(  64,   72,   72,   88,   80,  104,  104),
		.function_file         = BY_VERSION( 136,  144,  144,  152,  144,  168,  168),
		.function_first_line   = BY_VERSION( 144,  152,  152,  160,  152,  176,  176),
		.generator_frame       = BY_VERSION(  64,   56,   56,   56,   56,   56,   56),
		.generator_parent      = BY_VERSION( 160,  152,  152,  152,  152,  152,  152),
		.generator_placeholder = BY_VERSION( 200,  192,  184,  184,  184,  184,  184),
		.frameless_opcode      = BY_VERSION(NONE, NONE, NONE, NONE, NONE,  204,  204),
	};
	/* clang-format on */
}

static bool parse_release(const char *text, struct release *release)
{
	char *rest;

	release->major = strtoul(text, &rest, 10);
	if (rest == text || *rest != '.')
		return false;
	release->minor = strtoul(rest + 1, &rest, 10);
	release->is_preview = text_starts_with(rest, ".0-dev") ||
			      text_starts_with(rest, ".0alpha") || text_starts_with(rest, ".0beta");
	return release->major <= UINT8_MAX && release->minor <= UINT8_MAX;
}

/* Searches backwards, since megabytes of the extensions' tables are linked ahead of the banner. */
static bool search_for_release(struct elf_file *file, uint64_t offset, uint64_t size,
			       struct release *release)
{
	AUTO_FREE char *bytes = malloc(SEARCH_STEP_BYTES + BANNER_BYTES_MAX + 1);

	for (uint64_t end = size, start; bytes && end; end = start) {
		start = end - MIN(end, SEARCH_STEP_BYTES);

		size_t count = MIN(end + BANNER_BYTES_MAX, size) - start;

		if (elf_file_read_once(file, offset + start, bytes, count))
			return false;
		bytes[count] = 0;

		const char *banner = memmem(bytes, count, BANNER, strlen(BANNER));

		if (banner && parse_release(banner + strlen(BANNER), release))
			return true;
	}
	return false;
}

static bool read_release(struct elf_file *file, struct release *release)
{
	struct elf_section constants;
	uint64_t left = SEARCH_BYTES_MAX;

	if (elf_file_section(file, ".rodata", &constants))
		return constants.size <= left &&
		       search_for_release(file, constants.offset, constants.size, release);
	vec_for_each(segment, &file->segments) {
		if (segment->writable || segment->size > left)
			continue;
		left -= segment->size;
		if (search_for_release(file, segment->offset, segment->size, release))
			return true;
	}
	return false;
}

/* From `origin`; 0 if the file does not export it. */
static uint64_t address_of(struct elf_file *file, uint64_t origin, const char *name)
{
	Elf64_Sym symbol;

	return runtime_symbol(file, name, &symbol) ? symbol.st_value - origin : 0;
}

static int recognise(struct elf_file *file, uint64_t origin, struct interpreter *interpreter,
		     struct bd_error *error)
{
	struct php_interpreter *php = php_of(interpreter);
	struct release release;
	size_t column = 0;

	/* A program that links to libphp may hold copies of its variables, but not of this. */
	if (!runtime_symbol(file, "zend_call_function", &(Elf64_Sym){0}))
		return -ENOENT;
	if (!read_release(file, &release))
		return fail(error, -ENOTSUP, "this PHP does not tell its version");
	interpreter->version = VERSION(release.major, release.minor);
	while (column < ARRAY_SIZE(versions) && versions[column] != interpreter->version)
		column++;
	if (column == ARRAY_SIZE(versions) || release.is_preview)
		return fail(error, -ENOTSUP,
			    "the frames of %sPHP %lu.%lu cannot be read, only those of 7.4 to 8.5",
			    release.is_preview ? "a preview of " : "", release.major,
			    release.minor);
	php->globals = address_of(file, origin, "executor_globals");
	if (!php->globals || !php_find_landmarks(file, origin, interpreter))
		return fail(error, -ENOTSUP,
			    "the frames of a thread-safe (ZTS) PHP cannot be read, only those of "
			    "the usual (NTS) build");
	php->layout = layout_of(column);
	php->frameless_functions = address_of(file, origin, "zend_flf_functions");
	return 0;
}

/*
 * Closures are all called {closure} until 8.3, and from 8.4 their names may hold whole paths. Their
 * first line tells them apart in any version.
 */
static void show(const struct interpreted_function *function, char *name, size_t size)
{
	const char *separator = *function->scope ? "::" : "";

	if (function->kind == PHP_KIND_SCRIPT)
		snprintf(name, size, "{main}");
	else if (strstr(function->name, "{closure"))
		snprintf(name, size, "%s%s{closure:%d}", function->scope, separator,
			 function->first_line);
	else
		snprintf(name, size, "%s%s%s", function->scope, separator, function->name);
}

static const struct interpreter_type interpreter_type = {
	.walk = RUNTIME_PHP,
	.command = "php",
	.module = MODULE_PHP,
	.recognise = recognise,
	.show = show,
	.revise = php_revise,
	.interleave = php_interleave,
};

const struct runtime php_runtime = {
	.name = "PHP",
	.name_frame = php_name_frame,
	.unwind_frame = php_unwind_frame,
	.interpreter = &interpreter_type,
};
