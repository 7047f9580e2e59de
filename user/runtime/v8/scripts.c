#include "runtime/v8/scripts.h"

#define CHUNK_BYTES (64 * KIB)
#define STRING_STEPS_MAX 4
#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

typedef VEC(uint32_t) line_ends;

struct script {
	line_ends ends;
	uint64_t used_at;
	bool is_read, is_wanted;
};

struct source {
	uint64_t key, address;
	int32_t id, length;
	line_ends ends;
	bool is_read;
};

struct v8_source_reading {
	uint16_t script_type;
	size_t bytes_left;
	VEC(struct source) sources;
};

/* A flat string's characters. */
struct characters {
	uint64_t address, width;
};

static size_t bytes_of(const struct script *script)
{
	return sizeof(*script) + script->ends.capacity * sizeof(*script->ends.items);
}

static void account(struct v8_scripts *scripts, size_t added, size_t removed)
{
	scripts->bytes += added - removed;
	*scripts->all_bytes += added - removed;
}

static size_t room(const struct v8_scripts *scripts)
{
	return MIN(V8_LINES_BYTES_MAX - MIN(V8_LINES_BYTES_MAX, scripts->bytes),
		   V8_ALL_LINES_BYTES_MAX - MIN(V8_ALL_LINES_BYTES_MAX, *scripts->all_bytes));
}

struct expiry {
	struct v8_scripts *scripts;
	uint64_t time;
};

static bool drop_if_unused(void *value, void *context)
{
	const struct expiry *expiry = context;
	struct script *script = value;

	if (script->used_at >= expiry->time)
		return false;
	account(expiry->scripts, 0, bytes_of(script));
	vec_free(&script->ends);
	free(script);
	return true;
}

void v8_scripts_prune(struct v8_scripts *scripts, uint64_t time)
{
	map_remove_if(&scripts->by_key, drop_if_unused, &(struct expiry){scripts, time});
	map_deinit(&scripts->tried);
}

void v8_scripts_deinit(struct v8_scripts *scripts)
{
	v8_scripts_prune(scripts, UINT64_MAX);
	map_deinit(&scripts->by_key);
	v8_scripts_free_reading(TAKE(scripts->next));
}

/* NULL if there is no room for another. */
static struct script *script_of(struct v8_scripts *scripts, uint64_t key)
{
	struct script *script = map_get(&scripts->by_key, key);

	if (script || scripts->by_key.count >= V8_SCRIPTS_MAX || !room(scripts))
		return script;
	script = calloc(1, sizeof(*script));
	if (!script || map_put(&scripts->by_key, key, script)) {
		free(script);
		return NULL;
	}
	account(scripts, bytes_of(script), 0);
	return script;
}

/* A script that was not found has perhaps moved, so each new address is tried once. */
static bool want(struct v8_scripts *scripts, uint64_t key, const struct v8_function *function)
{
	uint64_t attempt = hash_pair(key, function->script);

	if (map_get(&scripts->tried, attempt) || scripts->tried.count >= V8_SCRIPTS_MAX)
		return false;
	scripts->next = scripts->next ?: calloc(1, sizeof(*scripts->next));
	return scripts->next && !map_put(&scripts->tried, attempt, scripts) &&
	       !vec_push(&scripts->next->sources,
			 (struct source){key, function->script, function->script_id,
					 .length = function->source_length});
}

static size_t count_before(const line_ends *ends, uint32_t offset)
{
	size_t low = 0, high = ends->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (ends->items[middle] < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int64_t v8_scripts_line(struct v8_scripts *scripts, const struct v8_function *function,
			uint64_t owner, int32_t offset)
{
	if (offset < 0 || offset > function->source_length ||
	    function->source_length > V8_SOURCE_LENGTH_MAX)
		return 0;

	uint64_t key = hash_pair(owner, (uint64_t)function->script_id << 32 |
						(uint32_t)function->source_length);
	struct script *script = offset ? script_of(scripts, key) : NULL;
	int64_t line = 1LL + function->line_offset;

	if (offset && !script)
		return 0;
	if (script) {
		script->used_at = scripts->now;
		if (!script->is_read) {
			script->is_wanted = script->is_wanted || want(scripts, key, function);
			return script->is_wanted ? -EAGAIN : 0;
		}
		line += (int64_t)count_before(&script->ends, offset);
	}
	return line > 0 && line <= INT32_MAX ? line : 0;
}

void *v8_scripts_begin_reading(struct v8_scripts *scripts, const struct v8_layout *layout)
{
	if (scripts->next) {
		scripts->next->script_type = layout->script_type;
		scripts->next->bytes_left = room(scripts);
	}
	return TAKE(scripts->next);
}

static uint64_t field(struct runtime_reader *reader, uint64_t object, uint64_t offset)
{
	return runtime_read_u64(reader, object - 1 + offset);
}

/* -1 for what is no object, such as the copy that the collector has left behind. */
static int type_of(struct runtime_reader *reader, uint64_t object)
{
	uint64_t map = v8_is_object(object) ? field(reader, object, 0) : 0;
	uint16_t type;

	if (!v8_is_object(map) ||
	    !runtime_read_exact(reader, map - 1 + V8_MAP_TYPE, &type, sizeof(type)))
		return -1;
	return type;
}

/* V8 flattens a source before it parses it. The result has no width if this is not the script. */
static struct characters find_characters(const struct v8_source_reading *reading,
					 struct runtime_reader *reader, const struct source *source)
{
	uint64_t string = field(reader, source->address, V8_SCRIPT_SOURCE), start = 0;

	if (type_of(reader, source->address) != reading->script_type ||
	    v8_integer(field(reader, source->address, V8_SCRIPT_ID)) != source->id)
		return (struct characters){0};
	for (int step = 0; step < STRING_STEPS_MAX; step++) {
		int type = type_of(reader, string), form = type & V8_STRING_FORM;
		uint64_t length = runtime_read_u32(reader, string - 1 + V8_STRING_LENGTH);
		uint64_t width = type & V8_STRING_ONE_BYTE ? 1 : 2;

		if (type < 0 || type >= V8_STRING_TYPES || length < start + source->length ||
		    (form == V8_EXTERNAL && (type & V8_STRING_UNCACHED)))
			break;
		if (form == V8_SEQUENTIAL)
			return (struct characters){string - 1 + V8_STRING_DATA + start * width,
						   width};

		uint64_t second = field(reader, string, V8_STRING_SECOND);

		if (form == V8_EXTERNAL)
			return (struct characters){second + start * width, width};
		start += form == V8_SLICED ? (uint32_t)v8_integer(second) : 0;
		string = field(reader, string, V8_STRING_DATA);
	}
	return (struct characters){0};
}

/* `previous` is the character before these. CR LF is one end, which is noted at its CR. */
static bool note_ends(line_ends *ends, const uint8_t *bytes, size_t count, size_t width,
		      uint32_t first, uint16_t *previous)
{
	for (size_t i = 0; i < count; i++) {
		uint16_t character = width == 1 ? bytes[i] : bytes[2 * i] | bytes[2 * i + 1] << 8;

		if ((character == '\r' || (character == '\n' && *previous != '\r') ||
		     character == LINE_SEPARATOR || character == PARAGRAPH_SEPARATOR) &&
		    vec_push(ends, first + i))
			return false;
		*previous = character;
	}
	return true;
}

static bool read_source(struct v8_source_reading *reading, struct runtime_reader *reader,
			struct source *source, uint8_t *chunk)
{
	struct characters before = find_characters(reading, reader, source);
	uint16_t previous = 0;

	if (!before.width)
		return false;
	for (size_t at = 0, count; at < (size_t)source->length; at += count) {
		count = MIN(source->length - at, CHUNK_BYTES / before.width);
		if (runtime_read(reader, before.address + at * before.width, chunk,
				 count * before.width) != (ssize_t)(count * before.width) ||
		    !note_ends(&source->ends, chunk, count, before.width, at, &previous) ||
		    source->ends.capacity * sizeof(uint32_t) > reading->bytes_left)
			return false;
	}
	/* If the source has moved meanwhile, other objects may have taken its place. */
	runtime_reader_forget(reader);
	return find_characters(reading, reader, source).address == before.address;
}

void v8_scripts_read(void *self, struct runtime_reader *reader)
{
	struct v8_source_reading *reading = self;
	AUTO_FREE uint8_t *chunk = malloc(CHUNK_BYTES);

	vec_for_each(source, &reading->sources) {
		source->is_read = chunk && read_source(reading, reader, source, chunk);
		if (source->is_read)
			reading->bytes_left -= source->ends.capacity * sizeof(uint32_t);
		else
			vec_free(&source->ends);
	}
}

void v8_scripts_end_reading(struct v8_scripts *scripts, void *self)
{
	struct v8_source_reading *reading = self;

	vec_for_each(source, &reading->sources) {
		struct script *script = map_get(&scripts->by_key, source->key);

		if (!script || script->is_read)
			continue;
		script->is_wanted = false;
		script->is_read = source->is_read;
		script->ends = source->ends;
		source->ends = (line_ends){0};
		account(scripts, bytes_of(script), sizeof(*script));
	}
	v8_scripts_free_reading(reading);
}

void v8_scripts_free_reading(void *self)
{
	struct v8_source_reading *reading = self;

	if (!reading)
		return;
	vec_for_each(source, &reading->sources)
		vec_free(&source->ends);
	vec_free(&reading->sources);
	free(reading);
}
