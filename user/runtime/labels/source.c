#include "runtime/labels/source.h"

#include "binary/go_table.h"
#include "runtime/mapped_file.h"
#include "runtime/thread_local.h"

#define CONTEXT_SYMBOL "otel_thread_ctx_v1"

/* It stores its argument in the goroutine. The linker drops it from a program without labels. */
#define GO_SETTER "runtime/pprof.runtime_setProfLabel"
/* It lies in the runtime, whose functions come first. */
#define GO_FUNCTIONS_SEARCHED 8192
#define GO_SETTER_BYTES_MAX 512
/* No other field that the function stores to has an offset in this range. */
#define GO_LABELS_AT_MIN 256
#define GO_LABELS_AT_MAX 1024

static void find_thread_context(struct elf_file *file, uint64_t origin, struct label_source *source)
{
	Elf64_Sym symbol;

	if (runtime_symbol(file, CONTEXT_SYMBOL, &symbol) &&
	    ELF64_ST_TYPE(symbol.st_info) == STT_TLS &&
	    runtime_thread_locals(file, origin, &source->locals) &&
	    symbol.st_value < source->locals.size)
		source->context_at = symbol.st_value;
	else
		source->locals = (struct thread_locals){0};
}

static bool find_go_setter(struct elf_file *file, struct go_function *function)
{
	char name[sizeof(GO_SETTER) + 1];
	struct go_table table;

	if (!go_table_init(&table, file))
		return false;
	for (uint32_t i = 0; i < MIN(table.function_count, GO_FUNCTIONS_SEARCHED); i++) {
		if (go_table_function_at(&table, i, function) &&
		    go_table_name(&table, function->name, name, sizeof(name)) &&
		    strcmp(name, GO_SETTER) == 0)
			return true;
	}
	return false;
}

/* If `code` stores a whole register at an offset from another one, returns the offset. Else 0. */
static uint32_t stored_at(const struct elf_file *file, const uint8_t *code, size_t at)
{
	uint32_t word;

	if (file->header.e_machine == EM_AARCH64) {
		memcpy(&word, code + at, sizeof(word));
		/* str xN, [xM, #offset] */
		return at % 4 == 0 && word >> 22 == 0x3e4 ? (word >> 10 & 0xfff) * 8 : 0;
	}
	memcpy(&word, code + at + 3, sizeof(word));
	/* mov %reg, offset32(%base) */
	return (code[at] & 0xf8) == 0x48 && code[at + 1] == 0x89 && code[at + 2] >> 6 == 2 ? word
											   : 0;
}

/* The field moves between releases. Its setter shows where it is, in any of them. */
static uint32_t find_go_labels(struct elf_file *file)
{
	uint8_t code[GO_SETTER_BYTES_MAX + 8] = {0};
	struct go_function setter;
	uint32_t found = 0;

	if (!find_go_setter(file, &setter))
		return 0;

	size_t size = MIN(setter.end - setter.entry, GO_SETTER_BYTES_MAX);

	if (elf_file_read_address(file, setter.entry, code, size))
		return 0;
	for (size_t at = 0; at < size; at++) {
		uint32_t offset = stored_at(file, code, at);

		if (offset < GO_LABELS_AT_MIN || offset > GO_LABELS_AT_MAX || offset % 8)
			continue;
		if (found && found != offset)
			return 0;
		found = offset;
	}
	return found;
}

static void span_constants(const struct elf_file *file, uint64_t origin,
			   struct label_source *source)
{
	uint64_t start = UINT64_MAX, end = 0;

	vec_for_each(segment, &file->segments) {
		if (segment->writable)
			continue;
		start = MIN(start, segment->address);
		end = MAX(end, segment->address + segment->size);
	}
	source->constants = start - origin;
	source->constants_size = end - MIN(start, end);
}

int label_source_recognise(struct elf_file *file, uint64_t origin, struct interpreter *interpreter,
			   struct bd_error *error __attribute__((unused)))
{
	struct label_source source = {.go_labels_at = find_go_labels(file)};

	_Static_assert(sizeof(source) <= sizeof(interpreter->own), "it must fit");
	find_thread_context(file, origin, &source);
	span_constants(file, origin, &source);
	memcpy(interpreter->own, &source, sizeof(source));
	return source.go_labels_at || source.locals.model ? 0 : -ENOENT;
}
