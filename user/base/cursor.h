/*
 * The one bounds-checked reader of little-endian binary data. A read past the end gives zero and
 * sets `failed`, which stays set, so a parser may check once after a run of reads.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *data;
	size_t size, at;
	bool failed;
};

/* The bytes may be filled later, which an unoptimizing GCC must be told. */
#if __GNUC__ >= 11
__attribute__((access(none, 1)))
#endif
static inline struct cursor
cursor_over(const void *data, size_t size)
{
	return (struct cursor){.data = data, .size = size};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->size - cursor->at;
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->at = cursor->size;
}

static inline void cursor_seek(struct cursor *cursor, uint64_t at)
{
	if (cursor->failed || at > cursor->size)
		cursor_fail(cursor);
	else
		cursor->at = at;
}

/* Steps over `size` bytes and returns them, or NULL. They may be unaligned. */
static inline const void *cursor_take(struct cursor *cursor, uint64_t size)
{
	if (cursor->failed || !cursor->data || size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return NULL;
	}
	cursor->at += size;
	return cursor->data + cursor->at - size;
}

static inline bool cursor_read(struct cursor *cursor, void *out, size_t size)
{
	const void *bytes = cursor_take(cursor, size);

	if (bytes)
		memcpy(out, bytes, size);
	else
		memset(out, 0, size);
	return bytes;
}

/* Steps over `size` bytes and returns a cursor confined to them. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
	const void *bytes = cursor_take(cursor, size);

	return bytes ? cursor_over(bytes, size) : (struct cursor){.failed = true};
}

/* An unsigned integer of at most 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;

	cursor_read(cursor, &value, size);
	return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_uint(cursor, 8);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= ~0ULL << (shift + 7);
		return cursor->failed ? 0 : value;
	}
	cursor_fail(cursor);
	return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}

/* A string whose terminator lies within the data; "" on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t left = cursor_left(cursor);
	size_t length = left ? strnlen((const char *)cursor->data + cursor->at, left) : 0;
	const char *text = cursor_take(cursor, length + 1);

	return text ? text : "";
}
