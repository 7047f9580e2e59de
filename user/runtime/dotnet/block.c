#include "runtime/dotnet/block.h"

#include "base/hash.h"
#include "base/vec.h"

#define METHOD_BYTES_MAX (16 * MIB)

struct method_parts {
	uint32_t begin; /* of the first function */
	VEC(struct runtime_function) functions;
	VEC(uint8_t) infos;
};

static void parts_deinit(struct method_parts *parts)
{
	vec_free(&parts->functions);
	vec_free(&parts->infos);
}

static struct code_block *create(uint64_t start, uint64_t end, const char *name,
				 const struct method_parts *parts)
{
	size_t table_size = parts->functions.count * sizeof(struct runtime_function);
	size_t name_size = name ? strlen(name) + 1 : 0;
	size_t size = table_size + parts->infos.count + name_size;
	struct code_block *block = start < end ? malloc(sizeof(*block) + size) : NULL;

	if (!block)
		return NULL;

	uint8_t *infos = (uint8_t *)block->functions + table_size;

	*block = (struct code_block){start, end, sizeof(*block) + size, .infos = infos,
				     .function_count = parts->functions.count};
	if (table_size) {
		memcpy(block->functions, parts->functions.items, table_size);
		memcpy(infos, parts->infos.items, parts->infos.count);
	}
	if (name)
		block->name = memcpy(infos + parts->infos.count, name, name_size);
	block->identity = hash_bytes(block->functions, size);
	return block;
}

struct code_block *block_of_stubs(uint64_t start, uint64_t end, const char *name)
{
	return create(start, end, name, &(struct method_parts){0});
}

static bool add_function(struct runtime_reader *reader, uint64_t base, uint64_t entry_at,
			 struct method_parts *parts)
{
	const struct runtime_function *previous = vec_last(&parts->functions);
	uint8_t head[UNWIND_INFO_HEAD_BYTES];
	struct runtime_function function;
	struct table_entry entry;

	if (!runtime_read_exact(reader, entry_at, &entry, sizeof(entry)))
		return false;

	uint64_t info = base + table_entry_info(&entry);

	if (!runtime_read_exact(reader, info, head, sizeof(head)) ||
	    !unwind_info_measure(&entry, cursor_over(head, sizeof(head)), &function) ||
	    (previous && function.begin < parts->begin + previous->end) ||
	    vec_reserve(&parts->infos, function.info_size) ||
	    !runtime_read_exact(reader, info, parts->infos.items + parts->infos.count,
				function.info_size))
		return false;
	if (!previous)
		parts->begin = function.begin;
	function.begin -= parts->begin;
	function.end -= parts->begin;
	function.info = parts->infos.count;
	parts->infos.count += function.info_size;
	return function.end <= METHOD_BYTES_MAX && !vec_push(&parts->functions, function);
}

struct code_block *block_of_method(struct runtime_reader *reader, uint64_t base, uint64_t table,
				   size_t count, const char *name)
{
	CLEANUP(parts_deinit) struct method_parts parts = {0};

	if (!count || count > BLOCK_FUNCTIONS_MAX)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		if (!add_function(reader, base, table + i * sizeof(struct table_entry), &parts))
			return NULL;
	}
	base += parts.begin;
	return create(base, base + parts.functions.items[count - 1].end, name, &parts);
}

bool block_find(const struct code_block *block, uint64_t address, struct managed_code *code)
{
	*code = (struct managed_code){block->name, .is_stub = !block->function_count};
	for (size_t i = 0; i < block->function_count; i++) {
		const struct runtime_function *function = &block->functions[i];

		if (address - block->start - function->begin < function->end - function->begin) {
			code->function = (struct managed_function){
				block->start + function->begin, block->start + function->end,
				block->start, block->end,
				cursor_over(block->infos + function->info, function->info_size)};
			return true;
		}
	}
	return code->is_stub;
}
