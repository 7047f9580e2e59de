#include "runtime/python/layout.h"

#define OLDEST PYTHON_VERSION(3, 9)
#define FIRST_WITH_TABLE PYTHON_VERSION(3, 13)
#define NEWEST PYTHON_VERSION(3, 15)
#define WORD sizeof(uint64_t)

#define FROM(first, ...) ((const uint16_t[]){__VA_ARGS__}[version - (first)])
#define NONE 0 /* the version has no such field */

bool python_is_known(uint32_t version)
{
	return version >= OLDEST && version <= NEWEST;
}

static struct python_layout built_in_layout(uint32_t version)
{
	/* clang-format off */
	return (struct python_layout){
		/*                                    3.9  3.10  3.11  3.12 */
		.runtime_interpreters = FROM(OLDEST,   32,   32,   40,   40),
		.runtime_gil          = FROM(OLDEST,  352,  352,  360, NONE),
		.interpreter_next     = 0,
		.interpreter_threads  = FROM(OLDEST,    8,    8,   16,   72),
		.interpreter_gil      = FROM(OLDEST, NONE, NONE, NONE,  384),
		.gil_condition        = 32,
		.thread_next          = 8,
		.thread_id            = FROM(OLDEST,  176,  176,  152,  136),
		.thread_frame         = FROM(OLDEST,   24,   24, NONE, NONE),
		.thread_c_frame       = FROM(OLDEST, NONE, NONE,   56,   56),
		.c_frame_frame        = FROM(OLDEST, NONE, NONE,    8,    0),
		.c_frame_previous     = FROM(OLDEST, NONE, NONE,   16,    8),
		.frame_previous       = FROM(OLDEST,   24,   24,   48,    8),
		.frame_code           = FROM(OLDEST,   32,   32,   32,    0),
		.frame_index          = FROM(OLDEST,  104,   96, NONE, NONE),
		.frame_instruction    = FROM(OLDEST, NONE, NONE,   56,   56),
		.frame_is_entry       = FROM(OLDEST, NONE, NONE,   68, NONE),
		.frame_owner          = FROM(OLDEST, NONE, NONE, NONE,   70),
		.frame_locals         = FROM(OLDEST,  360,  352,   72,   72),
		.code_name            = FROM(OLDEST,  112,  112,  128,  128),
		.code_file            = FROM(OLDEST,  104,  104,  112,  112),
		.code_first_line      = FROM(OLDEST,   40,   40,   72,   68),
		.code_lines           = FROM(OLDEST,  120,  120,  136,  136),
		.code_instructions    = FROM(OLDEST, NONE, NONE,  184,  192),
		.object_type          = 8,
		.object_size          = 16,
		.object_dict          = FROM(OLDEST, NONE, NONE,   24,   24),
		.type_name            = 24,
		.type_basic_size      = 32,
		.type_flags           = 168,
		.type_dict_offset     = 288,
		.type_shared_keys     = FROM(OLDEST,  864,  872,  872,  880),
		.bytes_data           = 32,
		.text_state           = 32,
		.text_kind_bit        = 2,
		.ascii_characters     = FROM(OLDEST,   48,   48,   48,   40),
		.compact_characters   = FROM(OLDEST,   72,   72,   72,   56),
		.dict_keys            = 32,
		.dict_values          = 40,
		.keys_count           = FROM(OLDEST,   32,   32,   24,   24),
		.keys_indices         = FROM(OLDEST,   40,   40,   32,   32),
		.values_items         = 0,
	};
	/* clang-format on */
}

/* The table begins with these words. A group follows for each structure: its size, then offsets. */
enum {
	TABLE_COOKIE,
	TABLE_VERSION,
	TABLE_FREE_THREADED,
};

struct table {
	const uint64_t *words;
	bool is_damaged;
};

/* The offset that is `entry` words into the group at `group`. */
static uint16_t take(struct table *table, size_t group, size_t entry)
{
	uint64_t offset = table->words[group + entry];

	table->is_damaged |= offset >= table->words[group] || table->words[group] > UINT32_MAX ||
			     offset > UINT16_MAX;
	return offset;
}

/* Each minor version has added groups and entries, which moves those after them. */
#define AT(...) FROM(FIRST_WITH_TABLE, __VA_ARGS__)

static struct python_layout read_table(struct table *table, uint32_t version)
{
	/* clang-format off */
	const size_t runtime = 3, interpreter = 6,
		/*          3.13 3.14 3.15 */
		thread = AT(19,  22,  22),
		frame  = AT(28,  31,  39),
		code   = AT(34,  39,  47),
		object = AT(44,  50,  58),
		type   = AT(46,  52,  60),
		dict   = AT(56,  66,  78),
		bytes  = AT(64,  74,  86),
		text   = AT(67,  77,  89),
		heap_type = 66;
	/* clang-format on */
	struct python_layout layout = {
		.runtime_interpreters = take(table, runtime, 2),
		.interpreter_next = take(table, interpreter, 2),
		.interpreter_threads = take(table, interpreter, 3),
		.interpreter_gil = take(table, interpreter, AT(8, 9, 9)),
		.thread_next = take(table, thread, 2),
		.thread_frame = take(table, thread, 4),
		.thread_id = take(table, thread, AT(5, 5, 8)),
		.frame_previous = take(table, frame, 1),
		.frame_code = take(table, frame, 2),
		.frame_instruction = take(table, frame, 3),
		.frame_locals = take(table, frame, 4),
		.frame_owner = take(table, frame, 5),
		.code_file = take(table, code, 1),
		.code_name = take(table, code, 3),
		.code_lines = take(table, code, 4),
		.code_first_line = take(table, code, 5),
		.code_instructions = take(table, code, 9),
		.object_type = take(table, object, 1),
		.type_name = take(table, type, 1),
		.type_flags = take(table, type, 3),
		.dict_keys = take(table, dict, 1),
		.dict_values = take(table, dict, 2),
		.object_size = take(table, bytes, 1),
		.bytes_data = take(table, bytes, 2),
		.text_state = take(table, text, 1),
		.ascii_characters = take(table, text, 3),
	};

	if (version >= PYTHON_VERSION(3, 14)) {
		layout.frame_copy_index = take(table, frame, 7);
		layout.code_copies = take(table, code, 10);
	}
	if (version >= PYTHON_VERSION(3, 15)) {
		layout.thread_base_frame = take(table, thread, 5);
		layout.type_shared_keys = take(table, heap_type, 1);
	}
	/* A table of another shape would hardly agree with itself like this. */
	table->is_damaged |= layout.object_size != table->words[object] ||
			     layout.object_size != take(table, text, 2) ||
			     layout.object_size != layout.object_type + WORD;
	return layout;
}

/* Adds what no table tells. An object's header is larger in a free-threaded build. */
static void complete(struct python_layout *layout, uint32_t version, bool is_free_threaded)
{
	layout->gil_condition = is_free_threaded ? 40 : 32;
	layout->object_dict = is_free_threaded ? 8 : 24;
	layout->type_basic_size = layout->type_name + 8;
	layout->type_dict_offset = layout->type_flags + 120;
	layout->type_shared_keys = layout->type_shared_keys ?: layout->object_size + 864;
	layout->text_kind_bit = is_free_threaded && version >= PYTHON_VERSION(3, 14) ? 8 : 2;
	layout->compact_characters = layout->ascii_characters + 16;
	layout->keys_count = 24;
	layout->keys_indices = 32;
	layout->values_items = 8;
}

/* The size of the words that hold these fields, or more than the walk reads if one is astride. */
static uint16_t span(const uint16_t *words, size_t count, const uint16_t *others, size_t more)
{
	size_t last = 0;

	for (size_t i = 0; i < count; i++)
		last = MAX(last, words[i] % WORD ? UINT16_MAX : words[i]);
	for (size_t i = 0; i < more; i++)
		last = MAX(last, others[i]);
	return MIN(last | (WORD - 1), PYTHON_READ_BYTES_MAX) + 1;
}

/* Returns whether the fields that the walk reads at once fit its buffer. */
static bool measure(struct python_interpreter *python)
{
	const struct python_layout *at = &python->layout;
	const uint16_t frame_words[] = {at->frame_previous, at->frame_code, at->frame_instruction};
	const uint16_t frame_others[] = {at->frame_index, at->frame_is_entry, at->frame_owner,
					 at->frame_copy_index};
	const uint16_t code_words[] = {at->object_type, at->code_name, at->code_file,
				       at->code_lines};
	const uint16_t text_words[] = {at->object_size, at->text_state};

	python->frame_bytes =
		span(frame_words, ARRAY_SIZE(frame_words), frame_others, ARRAY_SIZE(frame_others));
	python->code_bytes = span(code_words, ARRAY_SIZE(code_words), &at->code_first_line, 1);
	return python->frame_bytes <= PYTHON_READ_BYTES_MAX &&
	       python->code_bytes <= PYTHON_READ_BYTES_MAX && at->object_size < at->text_state &&
	       span(text_words, ARRAY_SIZE(text_words), NULL, 0) <= PYTHON_READ_BYTES_MAX;
}

bool python_lay_out(struct python_interpreter *python, uint32_t hex,
		    const uint64_t table[PYTHON_TABLE_WORDS])
{
	uint32_t version = hex >> 16;
	struct table reading = {.words = table};

	if (version < FIRST_WITH_TABLE) {
		python->layout = built_in_layout(version);
		return measure(python);
	}
	if (memcmp(&table[TABLE_COOKIE], "xdebugpy", WORD) != 0 || table[TABLE_VERSION] != hex ||
	    table[TABLE_FREE_THREADED] > 1)
		return false;
	python->layout = read_table(&reading, version);
	complete(&python->layout, version, table[TABLE_FREE_THREADED]);
	return !reading.is_damaged && python->layout.frame_owner && measure(python);
}
