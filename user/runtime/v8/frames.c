#include "runtime/v8/frames.h"

#include "runtime/frames.h"
#include "runtime/functions.h"
#include "runtime/v8/names.h"
#include "runtime/v8/positions.h"

#define CACHED_FRAMES_MAX (1 << 16)

/* One frame as it is put together: its inlined functions first, and the real one last. */
struct builder {
	struct v8_naming *naming;
	struct source_line lines[V8_INLINING_DEPTH_MAX + 2];
	struct v8_name *names[V8_INLINING_DEPTH_MAX + 2];
	size_t count;
	bool is_provisional; /* something is missing that may still arrive */
	bool lacks_memory;
};

struct table {
	uint8_t *bytes;
	struct cursor cursor; /* it has failed if the table is missing */
};

static void free_table(struct table *table)
{
	free(table->bytes);
}

static const struct interpreted_function *find(struct builder *builder, uint64_t key,
					       enum v8_description kind)
{
	const struct v8_naming *naming = builder->naming;
	const struct interpreted_function *found =
		functions_find(naming->host->functions, &naming->sample->sample, key);

	builder->is_provisional |= key && !found;
	return found && found->kind == kind ? found : NULL;
}

static struct table join_table(struct builder *builder, const struct v8_tables *tables,
			       enum v8_table which)
{
	size_t size = tables->sizes[which];
	struct table table = {.cursor.failed = true};

	if (size > V8_TABLE_BYTES_MAX)
		return table;
	table.bytes = malloc(size + 1);
	builder->lacks_memory |= !table.bytes;
	for (size_t at = 0; table.bytes && at < size; at += LINE_TABLE_MAX) {
		const struct interpreted_function *piece = find(
			builder, v8_piece_key(tables->key, which, at / LINE_TABLE_MAX), V8_PIECE);

		if (!piece || piece->lines.size != MIN(size - at, LINE_TABLE_MAX))
			return table;
		memcpy(table.bytes + at, piece->lines.data, piece->lines.size);
	}
	if (table.bytes)
		table.cursor = cursor_over(table.bytes, size);
	return table;
}

static void add_unknown(struct builder *builder)
{
	builder->lines[builder->count++] =
		(struct source_line){MODULE_JAVASCRIPT, MODULE_JAVASCRIPT, "", 0};
}

static uint32_t line_at(struct builder *builder, const struct v8_function *function,
			const struct v8_name *name, int32_t offset)
{
	struct v8_naming *naming = builder->naming;
	/* Each worker's thread numbers its scripts anew. */
	uint64_t owner = hash_pair(naming->sample->tid, hash_bytes(name->file, strlen(name->file)));
	int64_t line = v8_scripts_line(&naming->frames->scripts, function, owner, offset);

	builder->is_provisional |= line < 0;
	naming->awaits_source |= line < 0;
	return MAX(line, 0);
}

/* `offset` is in the function's script. Without one, the function's first line is given. */
static void add_function(struct builder *builder, uint64_t key, int32_t offset)
{
	const struct interpreted_function *described = find(builder, key, V8_FUNCTION);
	struct cursor bytes = described ? described->lines : (struct cursor){0};
	struct v8_name *name = builder->names[builder->count] = malloc(sizeof(*name));
	struct v8_function function;

	builder->lacks_memory |= !name;
	if (!name || !cursor_read(&bytes, &function, sizeof(function)) ||
	    !v8_name_read(name, bytes)) {
		add_unknown(builder);
		return;
	}

	uint32_t first_line = line_at(builder, &function, name, function.start);
	uint32_t line = offset < 0 ? first_line : line_at(builder, &function, name, offset);

	builder->lines[builder->count++] = v8_name_show(name, first_line, line);
}

static int64_t bytecode_of_baseline(struct builder *builder, const struct v8_tables *tables,
				    int64_t offset)
{
	CLEANUP(free_table) struct table offsets = join_table(builder, tables, V8_OFFSETS);
	CLEANUP(free_table) struct table bytecodes = join_table(builder, tables, V8_BYTECODES);
	CLEANUP(free_table) struct table sizes = join_table(builder, tables, V8_SIZES);

	return v8_baseline_bytecode(offsets.cursor, bytecodes.cursor, sizes.cursor, offset);
}

/* Where in its script a function is that runs as bytecode or as baseline code, or -1. */
static int32_t offset_of(struct builder *builder, const struct interpreted_frame *fact)
{
	const struct interpreted_function *described = find(builder, fact->function, V8_FUNCTION);
	struct cursor bytes = described ? described->lines : (struct cursor){0};
	int64_t bytecode = fact->position;
	struct v8_tables tables;

	if (!described || bytecode < 0 || !cursor_read(&bytes, &tables, sizeof(tables)) ||
	    !tables.sizes[V8_POSITIONS])
		return -1;
	if ((fact->anchor & V8_FACT_MASK) == V8_BASELINE)
		bytecode = bytecode_of_baseline(builder, &tables, bytecode);

	CLEANUP(free_table) struct table positions = join_table(builder, &tables, V8_POSITIONS);

	return bytecode < 0 ? -1
			    : v8_position_at(positions.cursor, described->version, bytecode).offset;
}

static uint64_t inlined_key(const struct v8_code *code, int32_t index)
{
	return index >= -1 && index < V8_INLINED_MAX ? code->functions[index + 1] : 0;
}

/* False if a table is missing. */
static bool find_position(struct builder *builder, const struct v8_tables *tables, uint32_t version,
			  uint64_t offset, struct v8_position *position)
{
	if (tables->sizes[V8_SAFEPOINTS]) {
		CLEANUP(free_table) struct table calls = join_table(builder, tables, V8_SAFEPOINTS);
		CLEANUP(free_table)
		struct table exits = join_table(builder, tables, V8_RELOCATIONS);

		*position = v8_position_of_call(calls.cursor, exits.cursor, offset + 1);
		return !calls.cursor.failed && !exits.cursor.failed;
	}

	CLEANUP(free_table) struct table positions = join_table(builder, tables, V8_POSITIONS);

	*position = v8_position_at(positions.cursor, version, offset);
	return !positions.cursor.failed;
}

static void add_code(struct builder *builder, const struct interpreted_function *described,
		     uint64_t address)
{
	struct v8_code code = {0};
	struct v8_position position;

	memcpy(&code, described->lines.data, MIN(described->lines.size, sizeof(code)));

	CLEANUP(free_table) struct table inlining = join_table(builder, &code.tables, V8_INLINING);

	if (!find_position(builder, &code.tables, described->version, address - code.start,
			   &position) &&
	    code.inlined_count)
		add_unknown(builder);
	while (position.inlining >= 0) {
		int32_t offset = position.offset, index;

		if (builder->count >= V8_INLINING_DEPTH_MAX ||
		    !v8_leave_inlined(inlining.cursor, &position, &index)) {
			add_unknown(builder);
			position = V8_NO_POSITION;
		} else {
			add_function(builder, inlined_key(&code, index), offset);
		}
	}
	add_function(builder, code.functions[0], position.offset);
}

static int cached(const struct v8_naming *naming, uint64_t cache_key)
{
	return (int)(intptr_t)map_get(&naming->frames->cache, cache_key) - 1;
}

static int finish(struct builder *builder, uint64_t cache_key)
{
	struct map *cache = &builder->naming->frames->cache;
	bool is_unnamed =
		builder->count == 1 && strcmp(builder->lines[0].name, MODULE_JAVASCRIPT) == 0;
	int frame = builder->lacks_memory
			    ? -ENOMEM
			    : runtime_frame(*builder->naming->host->profile, MODULE_JAVASCRIPT,
					    builder->lines, is_unnamed ? 0 : builder->count);

	for (size_t i = 0; i < builder->count; i++)
		free(builder->names[i]);
	if (frame < 0 || builder->is_provisional)
		return frame;
	if (cache->count >= CACHED_FRAMES_MAX)
		map_deinit(cache);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return map_put(cache, cache_key, (void *)(intptr_t)(frame + 1)) ?: frame;
}

int v8_function_frame(struct v8_naming *naming, const struct interpreted_frame *fact,
		      bool may_inline)
{
	uint64_t cache_key = hash_pair(fact->function + may_inline, fact->position);
	int frame = cached(naming, cache_key);

	if (frame >= 0)
		return frame;

	struct builder builder = {.naming = naming};

	if (may_inline)
		add_unknown(&builder);
	add_function(&builder, fact->function, may_inline ? -1 : offset_of(&builder, fact));
	return finish(&builder, cache_key);
}

int v8_code_frame(struct v8_naming *naming, uint64_t key, uint64_t address)
{
	uint64_t cache_key = hash_pair(key, address);
	int frame = cached(naming, cache_key);

	if (frame >= 0)
		return frame;

	struct builder builder = {.naming = naming};
	const struct interpreted_function *described = find(&builder, key, V8_CODE);

	if (described)
		add_code(&builder, described, address);
	else
		add_unknown(&builder);
	return finish(&builder, cache_key);
}
