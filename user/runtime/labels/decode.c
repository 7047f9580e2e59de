#include "runtime/labels/decode.h"

#include "base/text.h"

_Static_assert(LABEL_STRING_MAX > LABEL_VALUE_MAX, "a string that the walk has cut must be marked");

struct decoding {
	struct label_knowledge *known;
	struct label_set *set;
	bool is_whole;
};

void label_knowledge_deinit(struct label_knowledge *known)
{
	strings_deinit(&known->keys.strings);
	vec_free(&known->strings);
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
	return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static void add_ids(struct label_set *set, const struct sample_labels *labels)
{
	char hex[2 * sizeof(labels->trace_id) + 1];

	if (is_zero(labels->trace_id, sizeof(labels->trace_id)) ||
	    is_zero(labels->span_id, sizeof(labels->span_id)))
		return;
	text_hex(hex, labels->trace_id, sizeof(labels->trace_id));
	label_set_add(set, LABEL_TRACE_ID, strlen(LABEL_TRACE_ID), hex, strlen(hex));
	text_hex(hex, labels->span_id, sizeof(labels->span_id));
	label_set_add(set, LABEL_SPAN_ID, strlen(LABEL_SPAN_ID), hex, strlen(hex));
}

/* Of the entries with one key, the last counts, even if it is empty. */
static void add_attributes(struct decoding *decoding, struct cursor entries)
{
	const struct attribute_keys *keys = &decoding->known->keys;
	struct cursor values[ATTRIBUTE_KEYS_MAX];

	memset(values, 0, keys->count * sizeof(*values));
	while (cursor_left(&entries) >= 2) {
		uint8_t index = cursor_u8(&entries), size = cursor_u8(&entries);

		if (size > cursor_left(&entries))
			break;
		values[index] = cursor_slice(&entries, size);
		if (index >= keys->count) {
			decoding->known->wants_keys = true;
			decoding->is_whole = false;
		}
	}
	for (size_t i = 0; i < keys->count; i++) {
		const char *key = strings_get(&keys->strings, keys->names[i]);

		label_set_add(decoding->set, key, strlen(key), (const char *)values[i].data,
			      values[i].size);
	}
}

/* Returns false unless the string has been read. */
static bool find_absent(struct decoding *decoding, uint64_t address, uint32_t size, char *bytes)
{
	struct label_knowledge *known = decoding->known;

	if (address - known->constants >= known->constants_size)
		return false;
	vec_for_each(string, &known->strings) {
		if (string->address != address || string->size != size)
			continue;
		memcpy(bytes, string->bytes, size);
		decoding->is_whole &= string->is_read;
		return string->is_read;
	}
	/* A reading makes the page present, so no later sample asks for the oldest ones again. */
	if (known->strings.count == ABSENT_STRINGS_MAX && known->strings.items->is_read)
		memmove(known->strings.items, known->strings.items + 1,
			--known->strings.count * sizeof(struct absent_string));
	if (known->strings.count < ABSENT_STRINGS_MAX &&
	    !vec_push(&known->strings, (struct absent_string){address, .size = size}))
		decoding->is_whole = false;
	return false;
}

/* Returns its size, which is 0 if it is not known. */
static size_t next_string(struct decoding *decoding, struct cursor *pairs,
			  char bytes[LABEL_STRING_MAX])
{
	uint16_t header = cursor_u16(pairs),
		 size = MIN(header & ~LABEL_STRING_ABSENT, LABEL_STRING_MAX);

	if (header & LABEL_STRING_ABSENT)
		return find_absent(decoding, cursor_u64(pairs), size, bytes) ? size : 0;
	return cursor_read(pairs, bytes, size) ? size : 0;
}

bool labels_decode(const struct sample_labels *labels, struct label_knowledge *known,
		   struct label_set *set)
{
	struct cursor rest = cursor_over(labels + 1, labels->size);
	struct decoding decoding = {known, set, true};

	set->count = 0;
	/* The ids come first, so that a full set has them, and last, so that nothing replaces them.
	 */
	add_ids(set, labels);
	add_attributes(&decoding, cursor_slice(&rest, labels->attributes_size));
	while (cursor_left(&rest)) {
		char key[LABEL_STRING_MAX], value[LABEL_STRING_MAX];
		size_t key_size = next_string(&decoding, &rest, key);
		size_t value_size = next_string(&decoding, &rest, value);

		label_set_add(set, key, key_size, value, value_size);
	}
	add_ids(set, labels);
	return decoding.is_whole;
}
