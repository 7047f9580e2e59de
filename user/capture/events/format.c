#include "capture/events/format.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/cursor.h"
#include "base/text.h"

#define VARYING_FIELD_BYTES 1024
#define VALUE_TEXT_MAX 2048
#define ELLIPSIS "..."

static bool is_one_of(const char *word, const char *words)
{
	char padded[160];

	snprintf(padded, sizeof(padded), "|%s|", word);
	return strstr(words, padded);
}

/* A format gives no element size for an array whose length varies. */
static uint8_t size_of_type(const char *type)
{
	if (strchr(type, '*') || strstr(type, "long") || strstr(type, "64"))
		return 8;
	if (strstr(type, "short") || strstr(type, "16"))
		return 2;
	return strstr(type, "32") || is_one_of(type, "|int|unsigned int|unsigned|") ? 4 : 1;
}

static bool is_word_size(uint64_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static char *after_word(char *text, const char *word)
{
	return text_starts_with(text, word) ? text + strlen(word) : text;
}

static void trim(char *text)
{
	for (size_t length = strlen(text); length && text[length - 1] == ' ';)
		text[--length] = 0;
}

/* Takes the brackets and the name out of a declaration such as "char comm[16]". */
static bool split_declaration(char *type, struct format_field *field, uint64_t *length)
{
	char *open = strchr(type, '['), *close = strrchr(type, ']'), *name;

	if (open && close > open) {
		field->is_array = true;
		*length = strtoull(open + 1, NULL, 10);
		memmove(open, close + 1, strlen(close + 1) + 1);
	}
	trim(type);
	name = type + strlen(type);
	while (name > type && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
		name--;
	snprintf(field->name, sizeof(field->name), "%s", name);
	*name = 0;
	trim(type);
	return field->name[0] && type[0];
}

static void describe_array(struct format_field *field, const char *type, uint64_t length)
{
	field->is_array = true;
	field->element_size = size_of_type(type);
	if (length && field->size % length == 0 && is_word_size(field->size / length))
		field->element_size = field->size / length;
	if (strcmp(type, "char") == 0)
		field->kind = BD_FIELD_TEXT;
}

static void describe_number(struct format_field *field, const char *type)
{
	bool is_int = is_one_of(type, "|int|pid_t|clockid_t|");

	/* A system call's argument fills a word, whose upper half may hold anything. */
	if (field->size == 8 && (is_int || strcmp(type, "unsigned int") == 0)) {
		field->size = 4;
		field->kind = is_int ? BD_FIELD_SIGNED : BD_FIELD_UNSIGNED;
	}
	if (field->size == 8 && is_one_of(field->name, "|ip|addr|address|call_site|caller|"))
		field->kind = BD_FIELD_ADDRESS;
	field->element_size = field->size;
}

static uint64_t number_after(const char *line, const char *key)
{
	const char *at = strstr(line, key);

	return at ? strtoull(at + strlen(key), NULL, 10) : UINT64_MAX;
}

/* `line` is such as "char comm[16]; offset:8; size:16; signed:0;". */
static bool parse_field(char *line, struct format_field *field)
{
	char *rest = strchr(line, ';');

	if (!rest)
		return false;
	*rest++ = 0;

	uint64_t offset = number_after(rest, "offset:"), size = number_after(rest, "size:");
	uint64_t length = 0;
	char *type =
		after_word(after_word(after_word(line, "__data_loc "), "__rel_loc "), "const ");

	*field = (struct format_field){
		.place = text_starts_with(line, "__data_loc ")	? FIELD_DATA_LOC
			 : text_starts_with(line, "__rel_loc ") ? FIELD_REL_LOC
								: FIELD_IN_PLACE,
		.kind = number_after(rest, "signed:") == 1 ? BD_FIELD_SIGNED : BD_FIELD_UNSIGNED,
		.offset = offset,
		.size = size,
	};
	if (offset > UINT16_MAX || size > UINT16_MAX || !size ||
	    (field->place != FIELD_IN_PLACE && size != sizeof(uint32_t)) ||
	    !split_declaration(type, field, &length))
		return false;
	if (strchr(type, '*'))
		field->kind = BD_FIELD_ADDRESS;
	if (field->is_array || field->place != FIELD_IN_PLACE || !is_word_size(size))
		describe_array(field, type, length);
	else
		describe_number(field, type);
	return !text_starts_with(field->name, "common_") &&
	       strcmp(field->name, "__syscall_nr") != 0;
}

int event_format_parse(struct event_format *format, const char *text)
{
	AUTO_FREE char *copy = strdup(text);
	char *rest = copy;

	*format = (struct event_format){0};
	if (!copy)
		return -ENOMEM;
	for (char *line; (line = strsep(&rest, "\n"));) {
		struct format_field field;

		line += strspn(line, " \t");
		if (text_starts_with(line, "ID:"))
			format->id = number_after(line, "ID:");
		if (text_starts_with(line, "field:") && format->fields.count < EVENT_FIELDS_MAX &&
		    parse_field(line + strlen("field:"), &field) &&
		    vec_push(&format->fields, field))
			return -ENOMEM;
	}
	return format->id ? 0 : -EINVAL;
}

void event_format_deinit(struct event_format *format)
{
	vec_free(&format->fields);
}

size_t event_format_size(const struct event_format *format)
{
	size_t fixed = 0, varying = 0;

	vec_for_each(field, &format->fields) {
		fixed = MAX(fixed, (size_t)field->offset + field->size);
		varying += field->place == FIELD_IN_PLACE ? 0 : VARYING_FIELD_BYTES;
	}
	return fixed + varying;
}

/* The bytes of a field's value that the record holds. `cut` tells whether there were more. */
static struct cursor find_value(const struct format_field *field, struct cursor record, bool *cut)
{
	cursor_seek(&record, field->offset);
	if (field->place == FIELD_IN_PLACE)
		return cursor_slice(&record, field->size);

	size_t start = cursor_u16(&record), length = cursor_u16(&record);

	start += field->place == FIELD_REL_LOC ? record.at : 0;
	cursor_seek(&record, MIN(start, record.size));
	*cut = length > cursor_left(&record);
	return cursor_slice(&record, MIN(length, cursor_left(&record)));
}

static uint64_t read_element(const struct format_field *field, struct cursor *value)
{
	uint64_t sign = 1ULL << ((8 * field->element_size - 1) & 63);
	uint64_t number = cursor_uint(value, field->element_size);

	return field->kind == BD_FIELD_SIGNED ? (number ^ sign) - sign : number;
}

/* These two leave room for an ellipsis, set `cut` if one is due, and return the length. */
static size_t show_text(struct cursor value, char *out, size_t room, bool *cut)
{
	const char *text = (const char *)value.data;
	size_t length = strnlen(text, value.size), shown = text_clean(out, room, text, length);

	/* An escape takes four bytes. */
	*cut = (*cut && length == value.size) || shown < length || shown + 4 >= room;
	return shown;
}

static size_t show_array(const struct format_field *field, struct cursor value, char *out,
			 size_t room, bool *cut)
{
	size_t length = snprintf(out, room, "[");

	for (const char *comma = ""; cursor_left(&value) >= field->element_size; comma = ",") {
		if (room - length < sizeof(",-9223372036854775808]")) {
			*cut = true;
			break;
		}
		length += snprintf(out + length, room - length,
				   field->kind == BD_FIELD_ADDRESS  ? "%s0x%" PRIx64
				   : field->kind == BD_FIELD_SIGNED ? "%s%" PRId64
								    : "%s%" PRIu64,
				   comma, read_element(field, &value));
	}
	return *cut ? length : length + snprintf(out + length, room - length, "]");
}

void event_format_decode(const struct event_format *format, const void *record, size_t size,
			 struct event_fields *fields)
{
	size_t used = 0;

	fields->count = 0;
	vec_for_each(field, &format->fields) {
		bool cut = false;
		struct cursor value = find_value(field, cursor_over(record, size), &cut);
		struct bd_field *item = &fields->items[fields->count];
		size_t room = MIN(VALUE_TEXT_MAX, sizeof(fields->text) - used);
		char *out = fields->text + used;

		if (value.failed)
			continue;
		fields->count++;
		if (!field->is_array) {
			*item = (struct bd_field){field->name, field->kind,
						  read_element(field, &value), ""};
			continue;
		}
		*item = (struct bd_field){field->name, BD_FIELD_TEXT, 0, ELLIPSIS};
		if (room < 4 * sizeof(ELLIPSIS))
			continue;
		room -= strlen(ELLIPSIS);
		used += field->kind == BD_FIELD_TEXT ? show_text(value, out, room, &cut)
						     : show_array(field, value, out, room, &cut);
		used += snprintf(fields->text + used, sizeof(ELLIPSIS), "%s", cut ? ELLIPSIS : "");
		used++;
		item->text = out;
	}
}
