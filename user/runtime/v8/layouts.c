#include "runtime/v8/layouts.h"

#include <stdio.h>

#include "runtime/mapped_file.h"

/* The text of a program or library begins at most this far before its first large mapping. */
#define TEXT_GAP_MAX (2 * MIB)
#define SEARCH_BYTES (256 * KIB)
#define SEARCHED_BYTES_MAX (128 * MIB)
#define BYTECODES_MAX 256
#define OPERAND_SCALES 3

static const uint32_t versions[] = {V8_VERSION(10, 2), V8_VERSION(11, 3), V8_VERSION(12, 4),
				    V8_VERSION(13, 6), V8_VERSION(14, 6)};

#define BY_VERSION(...) ((const uint16_t[ARRAY_SIZE(versions)]){__VA_ARGS__}[index])
#define NONE 0 /* the version has no such field */

bool v8_layout_of(uint32_t version, struct v8_layout *layout)
{
	size_t index = 0;

	while (index < ARRAY_SIZE(versions) && versions[index] != version)
		index++;
	if (index == ARRAY_SIZE(versions))
		return false;
	/* clang-format off */
	*layout = (struct v8_layout){
		/*                               Node 18    20    22    24    26 */
		.function_shared      = BY_VERSION(   24,   24,   32,   32,   32),
		.shared_name          = BY_VERSION(   16,   16,   16,   24,   24),
		.shared_script        = BY_VERSION(   32,   32,   32,   40,   40),
		.shared_literal_id    = BY_VERSION(   52,   52,   52,   60,   60),
		.scope_first_variable = BY_VERSION(    3,    3,    3,    5,    5),
		.scope_start          = BY_VERSION( NONE, NONE, NONE,    3,    3),
		.script_url           = BY_VERSION(  104,  112,  112,  112,  112),
		.bytecode_positions   = BY_VERSION(   32,   32,   24,   24,   24),
		.bytecode_data        = BY_VERSION(   56,   54,   64,   64,   64),
		.page_start           = BY_VERSION(   24,   24,   32, NONE, NONE),
		.metadata_start       = BY_VERSION( NONE, NONE, NONE,   72,   72),
		.code_start           = BY_VERSION( NONE,   40,   40,   40,   40),
		.code_data            = BY_VERSION(   16,   16,    8,    8,    8),
		.code_table           = BY_VERSION(   24,   24,   16,   16,   16),
		.code_flags           = BY_VERSION(   48,   48,   48,   52,   52),
		.code_size            = BY_VERSION(   40,   56,   52,   56,   56),
		.regexp_kind          = BY_VERSION(    3,    3,    3,    3,    4),
		.deopt_literals       = BY_VERSION(    2,    2,    2,    3,    3),
		.deopt_id             = BY_VERSION(    5,    5,    5,    6,    6),
		.deopt_shared         = BY_VERSION(    6,    6,    6,    7,    7),
		.deopt_inlining       = BY_VERSION(    7,    7,    7,    8,    8),
		.wraps_shared         = BY_VERSION(false, false, false, true, true),
		.has_bare_code        = BY_VERSION(false, false, false, true, false),
	};
	/* clang-format on */
	return true;
}

/* V8 exports its version, and many constants for debuggers. 0 if the file lacks this one. */
static uint32_t constant(struct elf_file *file, const char *name)
{
	Elf64_Sym symbol;

	return runtime_symbol(file, name, &symbol) ? elf_file_u32_at(file, symbol.st_value, 0) : 0;
}

static uint32_t major_version(struct elf_file *file)
{
	return constant(file, "_ZN2v88internal7Version6major_E");
}

/* Its interface is exported, for add-ons, so this holds for a stripped file too. */
bool v8_is_in(struct elf_file *file)
{
	return runtime_symbol(file, "_ZN2v82V810GetVersionEv", &(Elf64_Sym){0});
}

#define TYPE(class, name) constant(file, "v8dbg_type_" #class "__" #name "_TYPE")

/* Reads what depends on how V8 was built, and on the processor. */
static bool read_constants(struct elf_file *file, struct v8_layout *layout)
{
	layout->first_function_type = TYPE(JSFunction, JS_FUNCTION);
	layout->shared_type = TYPE(SharedFunctionInfo, SHARED_FUNCTION_INFO);
	layout->scope_type = TYPE(ScopeInfo, SCOPE_INFO);
	layout->script_type = TYPE(Script, SCRIPT);
	layout->bytecode_type = TYPE(BytecodeArray, BYTECODE_ARRAY);
	layout->code_type = TYPE(Code, CODE);
	layout->byte_array_type = TYPE(ByteArray, BYTE_ARRAY);
	layout->trusted_byte_array_type =
		TYPE(TrustedByteArray, TRUSTED_BYTE_ARRAY) ?: layout->byte_array_type;
	layout->code_header = constant(
		file, layout->code_start
			      ? "v8dbg_class_InstructionStream__instruction_start__uintptr_t"
			      : "v8dbg_class_Code__instruction_start__uintptr_t");
	layout->baseline_kind = constant(file, "v8dbg_CodeKindBaseline");
	layout->wasm_frame = constant(file, "v8dbg_frametype_WasmFrame");
	return layout->first_function_type && layout->shared_type && layout->scope_type &&
	       layout->script_type && layout->bytecode_type && layout->code_type &&
	       layout->byte_array_type && layout->code_header && layout->baseline_kind;
}

/* The table has a row for each scale of operands, and its first bytecodes never change. */
static bool find_sizes_in(const uint8_t *bytes, size_t size, uint64_t address,
			  struct v8_layout *layout)
{
	static const uint8_t first_row[] = {1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6};
	static const uint8_t second_row[] = {1, 1, 1, 1, 1, 3, 5, 7};
	const uint8_t *first = memmem(bytes, size, first_row, sizeof(first_row));
	const uint8_t *second =
		first ? memmem(first,
			       MIN(size - (first - bytes), BYTECODES_MAX + sizeof(second_row)),
			       second_row, sizeof(second_row))
		      : NULL;

	if (!second)
		return false;
	layout->sizes = address + (first - bytes);
	layout->sizes_size = OPERAND_SCALES * (second - first);
	return true;
}

/*
 * Finds the size of each bytecode, which later versions do not export. The table is read-only data,
 * near one end of it or the other. Without it, baseline frames have only their first line.
 */
static void find_sizes(struct elf_file *file, uint64_t origin, struct v8_layout *layout)
{
	const struct elf_segment *data = elf_file_segment_at(file, file->eh_frame_header.address);
	const size_t overlap = 2 * BYTECODES_MAX;
	AUTO_FREE uint8_t *bytes = malloc(SEARCH_BYTES + overlap);

	if (!data || !bytes)
		return;

	uint64_t size = file->eh_frame_header.address - data->address;
	uint64_t chunks = size / SEARCH_BYTES + 1;

	for (uint64_t i = 0; i < MIN(chunks, SEARCHED_BYTES_MAX / SEARCH_BYTES); i++) {
		uint64_t at = (i % 2 ? chunks - 1 - i / 2 : i / 2) * SEARCH_BYTES;
		size_t length = MIN(size - at, SEARCH_BYTES + overlap);

		if (elf_file_read_once(file, data->offset + at, bytes, length) ||
		    find_sizes_in(bytes, length, data->address + at - origin, layout))
			return;
	}
}

int v8_recognise(struct elf_file *file, uint64_t origin, struct interpreter *interpreter,
		 struct bd_error *error)
{
	struct v8_layout *layout = v8_of(interpreter);

	/* V8 maps its builtins a second time, near the code that it generates. */
	if (!v8_is_in(file) || -(int64_t)interpreter->code > (int64_t)TEXT_GAP_MAX)
		return -ENOENT;

	uint32_t major = major_version(file);
	uint32_t minor = constant(file, "_ZN2v88internal7Version6minor_E");

	if (!major)
		return fail(error, -ENOTSUP, "this build of V8 does not describe itself");
	if (major > UINT8_MAX || minor > UINT8_MAX ||
	    !v8_layout_of(V8_VERSION(major, minor), layout) || !read_constants(file, layout))
		return fail(error, -ENOTSUP, "the frames of V8 %u.%u cannot be read", major, minor);
	if (constant(file, "v8dbg_TaggedSize") != sizeof(uint64_t))
		return fail(error, -ENOTSUP,
			    "the frames of a V8 with compressed pointers cannot be read");
	interpreter->version = V8_VERSION(major, minor);
	find_sizes(file, origin, layout);
	return 0;
}
