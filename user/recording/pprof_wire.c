/* Recognises pprof, and takes its messages apart. */
#include "recording/pprof.h"

#define HEAD_SIZE (64 * KIB)
#define PROFILE_FIELD_MAX 20
#define CUT_OR_DAMAGED "is a pprof profile that is cut short or damaged"

static bool belongs_to_profile(const struct proto_field *field)
{
	if (field->number <= PROFILE_STRING || field->number == PROFILE_PERIOD_TYPE)
		return field->number && field->wire == WIRE_BYTES;
	return field->number <= PROFILE_FIELD_MAX &&
	       (field->wire == WIRE_VARINT || field->number >= PROFILE_COMMENT);
}

/* It has no signature. But most of its messages begin with the byte 8, which no text has. */
bool source_is_pprof(struct source *source)
{
	size_t size = MIN(source_fill(source, HEAD_SIZE), HEAD_SIZE), fields = 0;
	struct cursor head = cursor_over(source_bytes(source), size);
	struct proto_field field;

	for (; proto_step(&head, &field); fields++) {
		if (!belongs_to_profile(&field))
			return false;
	}
	return fields > 1 && !cursor_left(&head) && memchr(head.data, 8, size);
}

void pprof_refuse(struct pprof_reader *reader, const char *cause)
{
	if (!reader->error) {
		reader->error = -EBADMSG;
		reader->cause = cause;
	}
}

static size_t table_bytes(const struct pprof_reader *reader)
{
	size_t rows = reader->mappings.rows.count + reader->functions.rows.count +
		      reader->locations.rows.count;

	return profile_bytes(reader->profile) + rows * sizeof(struct pprof_row) +
	       reader->strings.count * sizeof(string_id) + reader->numbers.count * sizeof(uint64_t);
}

uint32_t pprof_checked(struct pprof_reader *reader, int result)
{
	if (!reader->error && result < 0)
		reader->error = result;
	if (!reader->error && foreign_is_bomb(reader->source, table_bytes(reader)))
		reader->error = -E2BIG;
	return MAX(result, 0);
}

static bool step(struct pprof_reader *reader, struct cursor *message, struct proto_field *field)
{
	if (reader->error || !cursor_left(message))
		return false;
	if (!proto_step(message, field) || !field->is_whole)
		pprof_refuse(reader, CUT_OR_DAMAGED);
	return !reader->error;
}

bool pprof_next(struct pprof_reader *reader, struct cursor *message, unsigned int number,
		struct cursor *value)
{
	struct proto_field field;

	while (step(reader, message, &field)) {
		*value = field.value;
		if (field.number == number && field.wire == WIRE_BYTES)
			return true;
	}
	return false;
}

struct pprof_row pprof_read_row(struct pprof_reader *reader, struct cursor message)
{
	struct pprof_row row = {0};
	struct proto_field field;

	while (step(reader, &message, &field)) {
		if (field.number < ARRAY_SIZE(row.at) && field.wire == WIRE_VARINT)
			row.at[field.number] = cursor_uleb(&field.value);
	}
	return row;
}

void pprof_read_numbers(struct pprof_reader *reader, struct cursor message, unsigned int number)
{
	struct proto_field field;

	reader->numbers.count = 0;
	while (step(reader, &message, &field)) {
		while (field.number == number && cursor_left(&field.value) && !reader->error) {
			int err = vec_push(&reader->numbers, cursor_uleb(&field.value));

			if (err || reader->numbers.count % KIB == 0)
				pprof_checked(reader, err);
		}
		if (field.value.failed)
			pprof_refuse(reader, CUT_OR_DAMAGED);
	}
}

string_id pprof_string(struct pprof_reader *reader, uint64_t index)
{
	if (index < reader->strings.count)
		return reader->strings.items[index];
	pprof_refuse(reader, CUT_OR_DAMAGED);
	return 0;
}
