/* The wire types of Protocol Buffers that profiles need. */
#pragma once

#include "base/protobuf_fields.h"
#include "base/writer.h"

/* Zero is every field's default, and is left out. */
static inline void proto_number(struct writer *out, unsigned int field, uint64_t value)
{
	if (value) {
		writer_uleb(out, field << 3 | WIRE_VARINT);
		writer_uleb(out, value);
	}
}

static inline void proto_bytes(struct writer *out, unsigned int field, const void *bytes,
			       size_t size)
{
	writer_uleb(out, field << 3 | WIRE_BYTES);
	writer_uleb(out, size);
	writer_bytes(out, bytes, size);
}

/* Moves a message or a packed list, and any failure, out of `inner`, a writer to memory. */
static inline void proto_nest(struct writer *out, unsigned int field, struct writer *inner)
{
	if (!out->error)
		out->error = inner->error;
	proto_bytes(out, field, inner->buffer.items, inner->buffer.count);
	inner->buffer.count = 0;
}
