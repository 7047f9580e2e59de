/* A tracepoint's record: its layout, from tracefs' `format` file, and its fields' values. */
#pragma once

#include "backdraft.h"
#include "base/vec.h"

#define EVENT_FIELDS_MAX 64

enum field_place {
	FIELD_IN_PLACE,
	FIELD_DATA_LOC, /* 32 bits: the data's length, and its offset within the record */
	FIELD_REL_LOC,	/* the same, with the offset counted from the field's end */
};

struct format_field {
	char name[64];
	enum field_place place;
	enum bd_field_kind kind; /* of each element */
	uint16_t offset, size;
	uint8_t element_size;
	bool is_array;
};

/* A zeroed one has no fields. */
struct event_format {
	uint64_t id;
	VEC(struct format_field) fields; /* without those that every tracepoint has */
};

struct event_fields {
	struct bd_field items[EVENT_FIELDS_MAX];
	size_t count;
	char text[8192]; /* what the items point into */
};

/* Passes over fields that make no sense. -EINVAL if `text` gives no id. */
int event_format_parse(struct event_format *format, const char *text);
void event_format_deinit(struct event_format *format);

/* How much of a record to keep, with room for the fields whose length varies. */
size_t event_format_size(const struct event_format *format);
/* Fields beyond `size` bytes are omitted, and text that is cut ends in "...". */
void event_format_decode(const struct event_format *format, const void *record, size_t size,
			 struct event_fields *fields);
