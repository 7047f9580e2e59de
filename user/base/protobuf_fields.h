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

/*
 * Moves past the next field of this number and wire type. `value` gets its bytes, as far as the
 * message has them. It is empty if there is no such field.
 */
static inline bool proto_next(struct cursor *message, unsigned int field, unsigned int wire,
			      struct cursor *value)
{
	while (cursor_left(message)) {
		uint64_t key = cursor_uleb(message), size = (key & 7) == WIRE_FIXED64 ? 8 : 4;
		struct cursor rest = *message;

		if ((key & 7) == WIRE_VARINT) {
			cursor_uleb(&rest);
			size = cursor_left(message) - cursor_left(&rest);
		} else if ((key & 7) == WIRE_BYTES) {
			size = cursor_uleb(message);
		} else if ((key & 7) != WIRE_FIXED64 && (key & 7) != WIRE_FIXED32) {
			break;
		}
		*value = cursor_slice(message, MIN(size, cursor_left(message)));
		if (key == (field << 3 | wire))
			return true;
	}
	*value = cursor_over(NULL, 0);
	return false;
}
