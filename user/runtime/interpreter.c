#include "runtime/interpreter.h"

#include "runtime/mapped_file.h"
#include "runtime/table.h"

const struct interpreter_type *interpreter_type_of(uint32_t kind)
{
	for (size_t i = 0; runtime_table[i]; i++) {
		if (runtime_table[i]->interpreter && runtime_table[i]->interpreter->walk == kind)
			return runtime_table[i]->interpreter;
	}
	return NULL;
}

/* A post-link optimizer such as BOLT moves the hot functions to a segment of their own. */
static void span_code(const struct elf_file *file, uint64_t origin, struct interpreter *interpreter)
{
	uint64_t start = UINT64_MAX, end = 0;

	vec_for_each(segment, &file->segments) {
		if (!segment->executable)
			continue;
		start = MIN(start, segment->address);
		end = MAX(end, segment->address + segment->size);
	}
	interpreter->code = start - origin;
	interpreter->code_size = end - start;
}

int runtime_recognise(struct elf_file *file, uint64_t offset, uint64_t size,
		      struct interpreter *interpreter, struct bd_error *error)
{
	uint64_t origin;
	int status = -ENOENT;

	if (!mapped_file_origin(file, offset, size, &origin))
		return -ENOENT;
	for (uint32_t kind = 0; kind < RUNTIME_KINDS && status == -ENOENT; kind++) {
		*interpreter = (struct interpreter){.runtime = kind};
		span_code(file, origin, interpreter);
		status = interpreter_type_of(kind)->recognise(file, origin, interpreter, error);
	}
	return status;
}
