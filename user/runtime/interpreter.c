#include "runtime/interpreter.h"

#include "runtime/mapped_file.h"
#include "runtime/table.h"

const struct interpreter_type *interpreter_type_of(uint32_t kind)
{
	for (size_t i = 0; kind != NO_WALK && runtime_table[i]; i++) {
		if (runtime_table[i]->interpreter && runtime_table[i]->interpreter->walk == kind)
			return runtime_table[i]->interpreter;
	}
	return NULL;
}

/* What an interpreter's `runtime` holds. Runtimes with no walk are numbered after the walks. */
static uint32_t number_of(size_t index)
{
	uint32_t walk = runtime_table[index]->interpreter->walk;

	return walk == NO_WALK ? NO_WALK + index : walk;
}

const struct runtime *runtime_of(const struct interpreter *interpreter)
{
	for (size_t i = 0; runtime_table[i]; i++) {
		if (runtime_table[i]->interpreter && number_of(i) == interpreter->runtime)
			return runtime_table[i];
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
	for (size_t i = 0; runtime_table[i] && status == -ENOENT; i++) {
		if (!runtime_table[i]->interpreter || runtime_table[i]->find_labels)
			continue;
		*interpreter = (struct interpreter){.origin = origin, .runtime = number_of(i)};
		span_code(file, origin, interpreter);
		status = runtime_table[i]->interpreter->recognise(file, origin, interpreter, error);
	}
	return status;
}

bool runtime_recognise_labels(struct elf_file *file, uint64_t offset, uint64_t size,
			      struct interpreter *source)
{
	uint64_t origin;

	if (!mapped_file_origin(file, offset, size, &origin))
		return false;
	*source = (struct interpreter){.origin = origin, .runtime = RUNTIME_LABELS};
	return !labels_runtime.interpreter->recognise(file, origin, source, NULL);
}
