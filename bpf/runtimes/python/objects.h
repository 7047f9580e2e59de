/* Reads CPython's objects: their fields, the characters of a string, and an instance's attributes.
 */
#pragma once

#include "runtimes/python/layout.h"
#include "runtimes/walk.h"

#define PYTHON_ATTRIBUTES_MAX 128

/* The same in all builds. */
#define PYTHON_REFERENCE_TAGS 3ULL
#define PYTHON_TYPE_MANAGES_DICT 16
#define PYTHON_TYPE_IS_TEXT 268435456
/* These three are bits of a string's state, counted from `text_kind_bit`. */
#define PYTHON_TEXT_KIND 7
#define PYTHON_TEXT_COMPACT 8
#define PYTHON_TEXT_ASCII 16
/* In a dictionary's keys: their number of slots up to 3.10, and from then on two bytes. */
#define PYTHON_KEYS_SIZE 8
#define PYTHON_KEYS_INDEX_BYTES_LOG2 9
#define PYTHON_KEYS_KIND 10

static __always_inline const struct python_layout *python_layout(struct interpreter_walk *walk)
{
	return &python_of(&walk->interpreter)->layout;
}

static __always_inline bool python_read_start(struct interpreter_walk *walk, __u64 object,
					      __u64 size)
{
	return read_target(walk, walk->words, at_most(size, PYTHON_READ_BYTES_MAX), object);
}

/* These two pick a field from what python_read_start() has read. */
static __always_inline __u64 python_word(struct interpreter_walk *walk, __u64 offset)
{
	return walk->words[at_most(offset, PYTHON_READ_BYTES_MAX) / WORD_BYTES];
}

static __always_inline __u64 python_field(struct interpreter_walk *walk, __u64 offset)
{
	return python_word(walk, offset) >> offset % WORD_BYTES * 8;
}

/* Moves `text` from a string to its characters. */
static __always_inline bool python_text(struct interpreter_walk *walk, struct remote_bytes *text)
{
	const struct python_layout *layout = python_layout(walk);
	__u64 state;

	if (!python_read_start(walk, text->address, layout->text_state + WORD_BYTES))
		return false;
	state = python_word(walk, layout->text_state) >> (layout->text_kind_bit & 63);
	text->width = state & PYTHON_TEXT_KIND;
	text->size = python_word(walk, layout->object_size) * text->width;
	text->address +=
		state & PYTHON_TEXT_ASCII ? layout->ascii_characters : layout->compact_characters;
	return state & PYTHON_TEXT_COMPACT;
}

static __always_inline __u64 python_type(struct interpreter_walk *walk, __u64 object)
{
	return read_word(walk, object + python_layout(walk)->object_type);
}

static __always_inline __u64 python_type_flags(struct interpreter_walk *walk, __u64 type)
{
	return read_word(walk, type + python_layout(walk)->type_flags);
}

/* An instance's attributes. Each entry ends in a key and a value, which `values` may replace. */
struct __attribute__((may_alias)) python_attributes {
	__u64 keys, values;
	__u64 entries, entry_bytes, count;
	__u64 wanted, found;
};

#define python_attributes_of(walk) ((struct python_attributes *)(walk)->scratch)

/* From 3.11 an instance has a dictionary only on demand, and until then its type has the keys. */
VERIFIED_ALONE int python_find_attributes(struct interpreter_walk *walk, __u64 object)
{
	if (!walk)
		return 0;

	const struct python_layout *layout = python_layout(walk);
	struct python_attributes *attributes = python_attributes_of(walk);
	__u64 type = python_type(walk, object), dict, values = 0;

	if (layout->object_dict && (python_type_flags(walk, type) & PYTHON_TYPE_MANAGES_DICT)) {
		dict = read_word(walk, object - layout->object_dict);
		if (dict & 1)
			values = dict + 1;
		else if (!dict && walk->interpreter.version == PYTHON_VERSION(3, 11))
			values = read_word(walk, object - layout->object_dict - WORD_BYTES);
		else if (!dict)
			values = object + read_word(walk, type + layout->type_basic_size);
	} else {
		dict = read_word(walk, object + read_word(walk, type + layout->type_dict_offset));
	}
	attributes->keys = read_word(walk, values ? type + layout->type_shared_keys
						  : dict + layout->dict_keys);
	attributes->values = values ?: read_word(walk, dict + layout->dict_values);
	return 0;
}

/* The entries follow a hash table. They begin with a hash, unless all keys are strings. */
VERIFIED_ALONE int python_find_entries(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	const struct python_layout *layout = python_layout(walk);
	struct python_attributes *attributes = python_attributes_of(walk);

	python_read_start(walk, attributes->keys, layout->keys_indices);
	attributes->count = python_word(walk, layout->keys_count);
	attributes->entries = attributes->keys + layout->keys_indices;
	attributes->entry_bytes = 3 * WORD_BYTES;
	if (walk->interpreter.version < PYTHON_VERSION(3, 11)) {
		__u64 slots = python_word(walk, PYTHON_KEYS_SIZE);

		attributes->entries += slots << ((slots > 0xff) + (slots > 0xffff));
	} else {
		attributes->entries += 1ULL
				       << (python_field(walk, PYTHON_KEYS_INDEX_BYTES_LOG2) & 63);
		if ((__u8)python_field(walk, PYTHON_KEYS_KIND))
			attributes->entry_bytes -= WORD_BYTES;
	}
	return 0;
}

static long python_next_attribute(__u32 step, struct interpreter_walk **context)
{
	struct interpreter_walk *walk = *context;
	const struct python_layout *layout = python_layout(walk);
	struct python_attributes *attributes = python_attributes_of(walk);
	__u64 value = attributes->entries + (step + 1ULL) * attributes->entry_bytes - WORD_BYTES;
	__u64 key = read_word(walk, value - WORD_BYTES);

	if (step >= attributes->count)
		return 1;
	if (read_word(walk, key + layout->ascii_characters) << 16 != attributes->wanted << 16)
		return 0;
	if (attributes->values)
		value = attributes->values + layout->values_items + step * WORD_BYTES;
	attributes->found = read_word(walk, value);
	return 1;
}
SPLIT_LOOP(python_next_attribute, walk)

/* An attribute of an instance, or 0. `name` is five characters, as a little-endian number. */
static __always_inline __u64 python_attribute(struct interpreter_walk *walk, __u64 object,
					      __u64 name)
{
	struct interpreter_walk *context = walk;

	python_find_attributes(walk, object);
	python_find_entries(walk);
	python_attributes_of(walk)->wanted = name;
	python_attributes_of(walk)->found = 0;
	bpf_loop(PYTHON_ATTRIBUTES_MAX, python_next_attribute, &context, 0);
	return python_attributes_of(walk)->found;
}
