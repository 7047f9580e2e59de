/* Finds fields in a message of Protocol Buffers, which may hold anything. */
#pragma once

#include "base/cursor.h"
#include "base/util.h"

enum {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

struct proto_field {
	uint64_t number;
	unsigned int wire;
	struct cursor value; /* its bytes, as far as the message has them */
	bool is_whole;
};

/* Moves past the next field. False at the end, and at a wire type that it does not know. */
static inline bool proto_step(struct cursor *message, struct proto_field *field)
{
	if (!cursor_left(message))
		return false;

	uint64_t key = cursor_uleb(message), size = (key & 7) == WIRE_FIXED64 ? 8 : 4;
	struct cursor rest = *message;

	*field = (struct proto_field){.number = key >> 3, .wire = key & 7};
	if (field->wire == WIRE_VARINT) {
		cursor_uleb(&rest);
		size = cursor_left(message) - cursor_left(&rest);
	} else if (field->wire == WIRE_BYTES) {
		size = cursor_uleb(message);
	} else if (field->wire != WIRE_FIXED64 && field->wire != WIRE_FIXED32) {
		return false;
	}
	field->is_whole = size <= cursor_left(message) && !message->failed && !rest.failed;
	field->value = cursor_slice(message, MIN(size, cursor_left(message)));
	return true;
}

/*
 * Moves past the next field of this number and wire type. `value` gets its bytes, as far as the
 * message has them. It is empty if there is no such field.
 */
static inline bool proto_next(struct cursor *message, unsigned int number, unsigned int wire,
			      struct cursor *value)
{
	struct proto_field field;

	while (proto_step(message, &field)) {
		*value = field.value;
		if (field.number == number && field.wire == wire)
			return true;
	}
	*value = cursor_over(NULL, 0);
	return false;
}
