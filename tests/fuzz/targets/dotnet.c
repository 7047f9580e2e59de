/* .NET's assemblies, and the memory of its processes. */
#include "fuzz/fuzz.h"
#include "support/dotnet_image.h"
#include "support/memory_image.h"

#define OFFSET_STEP 29
#define UNWOUND_BYTES_MAX 48

/* `instructions` stand for the sample's copy of the code. */
static size_t use(const struct managed_code *code, uint64_t pc, struct cursor instructions)
{
	const struct stack_segment copy = {pc, instructions.size, instructions.data};
	struct unwind_row row;

	fuzz_touch_text(code->name);
	MUST(!code->name || strlen(code->name) < METHOD_NAME_MAX);
	for (int kind = PC_INTERRUPTED; !code->is_stub && kind <= PC_RETURN; kind++) {
		if (unwind_info_row(&code->function, pc, kind, &copy, &row))
			free(rule_from_row(&row));
	}
	return code->name != NULL;
}

FUZZ_TARGET(dotnet_assembly, .keeps_layout = true)
{
	AUTO_CLOSE int fd = fuzz_file(data, size);
	struct ready_to_run *image = ready_to_run_load(fd);
	char name[METHOD_NAME_MAX];
	struct managed_code code;
	size_t named = 0;

	for (size_t at = 0; image && at < size; at += OFFSET_STEP) {
		if (ready_to_run_find(image, at, GIB + at, &code, name))
			named += use(&code, GIB + at, cursor_over(data + at, size - at));
	}
	ready_to_run_free(image);
	return named;
}

static size_t use_block(const struct code_block *block, const struct memory_image *image)
{
	uint8_t bytes[UNWOUND_BYTES_MAX];
	struct managed_code code;
	size_t named = 0;

	for (uint64_t pc = block->start; pc < block->end && pc - block->start < sizeof(bytes);
	     pc++) {
		size_t size = memory_image_read(image, pc, bytes, sizeof(bytes));

		if (block_find(block, pc, &code))
			named += use(&code, pc, cursor_over(bytes, size));
	}
	return named;
}

/* The second reading finds the same again, as one does that checks whether code has stayed. */
FUZZ_TARGET(dotnet_memory, .keeps_layout = true)
{
	CLEANUP(memory_image_deinit) struct memory_image image = {0};
	CLEANUP(blocks_deinit) struct blocks blocks = {0};
	struct dotnet_notes notes = {0};
	uint64_t end = 0;
	size_t named = 0;

	memory_image_load(&image, cursor_over(data, size));
	memory_image_read(&image, IMAGE_NOTES, &notes, sizeof(notes));
	/* clr_recognise() lets no other version through. */
	if (notes.interpreter.version < 8 || notes.interpreter.version > 10)
		return 0;
	for (uint64_t time = 1; time <= 2; time++) {
		CLEANUP(runtime_reader_deinit)
		struct runtime_reader reader = memory_image_reader(&image);
		struct clr_reading *reading =
			dotnet_read(&reader, &notes, SURVEY_NEW | SURVEY_COLLECTIBLE);

		MUST(blocks_merge(&blocks, &reading->found, time, time) == 0);
		clr_free_reading(reading);
	}
	vec_for_each(entry, &blocks.entries) {
		MUST(entry->start >= end && entry->block->end > entry->start);
		end = entry->block->end;
		named += use_block(entry->block, &image);
	}
	return named;
}
