/*
 * A program's labels are one text, "key=value,key=value". As in W3C Baggage, the characters that
 * mean something there are percent-encoded.
 */
#include "profile/labels.h"

#include "base/text.h"
#include "base/util.h"

#define CUT_MARK "..."
#define ESCAPE_SIZE 3

static const char special[] = "%,=";
static const char *const escapes[] = {"%25", "%2C", "%3D"};

static void unescape(char *text)
{
	char *out = text = strchrnul(text, '%');

	while (*text) {
		size_t kind = 0;

		while (kind < ARRAY_SIZE(escapes) && !text_starts_with(text, escapes[kind]))
			kind++;
		*out++ = *(special[kind] ? &special[kind] : text);
		text += special[kind] ? ESCAPE_SIZE : 1;
	}
	*out = '\0';
}

static char *escape(char *out, const char *text)
{
	for (; *text; text++) {
		const char *found = strchr(special, *text);

		out = found ? mempcpy(out, escapes[found - special], ESCAPE_SIZE)
			    : mempcpy(out, text, 1);
	}
	return out;
}

static bool next_of_program(struct label_reader *reader)
{
	if (!label_reader_next(reader))
		return false;
	unescape(reader->pair + (reader->value - reader->key));
	unescape(reader->pair);
	return true;
}

void label_walk_texts(struct label_walk *walk, const char *of_host, const char *image,
		      const char *of_program)
{
	walk->origin = LABEL_OF_HOST;
	walk->of_host = of_host;
	walk->image = image;
	walk->of_program = of_program;
	label_reader_begin(&walk->reader, of_host);
}

struct label_walk *label_walk_begin(struct label_walk *walk, const struct bd_profile *profile,
				    const struct profile_task *task)
{
	label_walk_texts(walk, profile_string(profile, task->labels),
			 profile_string(profile, task->image),
			 profile_string(profile, task->program_labels));
	return walk;
}

static bool yield(struct label_walk *walk, const char *key, const char *value)
{
	walk->key = key;
	walk->value = value;
	return true;
}

bool label_walk_next(struct label_walk *walk)
{
	struct label_reader *reader = &walk->reader;

	if (walk->origin == LABEL_OF_HOST) {
		if (label_reader_next(reader))
			return yield(walk, reader->key, reader->value);
		walk->origin = LABEL_OF_CONTAINER;
		label_reader_begin(reader, walk->of_program);
		if (*walk->image && !host_labels_have(walk->of_host, LABEL_IMAGE))
			return yield(walk, LABEL_IMAGE, walk->image);
	}
	walk->origin = LABEL_OF_PROGRAM;
	if (!next_of_program(reader))
		return false;
	if (!host_labels_have(walk->of_host, reader->key) &&
	    !(*walk->image && strcmp(reader->key, LABEL_IMAGE) == 0))
		return yield(walk, reader->key, reader->value);
	text_clean(stpcpy(walk->renamed, LABEL_RENAMED), LABEL_KEY_MAX + 1, reader->key,
		   strlen(reader->key));
	return yield(walk, walk->renamed, reader->value);
}

const char *label_find(struct label_walk *walk, const struct bd_profile *profile,
		       const struct profile_task *task, const char *key)
{
	for (label_walk_begin(walk, profile, task); label_walk_next(walk);) {
		if (strcmp(walk->key, key) == 0)
			return walk->value;
	}
	return NULL;
}

static void clean_and_cut(char *out, size_t most, const char *text, size_t size)
{
	/* There is room for one more character, which may be escaped. */
	char clean[LABEL_VALUE_MAX + 8];
	size_t length = text_clean(clean, sizeof(clean), text, size);

	if (length <= most)
		memcpy(out, clean, length + 1);
	else
		memcpy(out + text_clean(out, most + 1 - strlen(CUT_MARK), clean, length), CUT_MARK,
		       sizeof(CUT_MARK));
}

void label_set_add(struct label_set *set, const char *key, size_t key_size, const char *value,
		   size_t value_size)
{
	struct label label, *at = set->items, *end = at + set->count;

	if (!key_size || !value_size)
		return;
	clean_and_cut(label.key, LABEL_KEY_MAX, key, key_size);
	clean_and_cut(label.value, LABEL_VALUE_MAX, value, value_size);
	while (at < end && strcmp(at->key, label.key) < 0)
		at++;
	if (at == end || strcmp(at->key, label.key) != 0) {
		if (set->count == LABEL_COUNT_MAX)
			return;
		memmove(at + 1, at, (end - at) * sizeof(*at));
		set->count++;
	}
	*at = label;
}

void label_set_read(struct label_set *set, const char *text)
{
	struct label_reader reader;

	set->count = 0;
	for (label_reader_begin(&reader, text); next_of_program(&reader);)
		label_set_add(set, reader.key, strlen(reader.key), reader.value,
			      strlen(reader.value));
}

size_t label_set_spell(const struct label_set *set, char text[STRING_MAX])
{
	size_t length = 0;

	for (const struct label *label = set->items; label < set->items + set->count; label++) {
		char pair[ESCAPE_SIZE * sizeof(*label)], *end = pair;

		if (length)
			*end++ = ',';
		end = escape(end, label->key);
		*end++ = '=';
		end = escape(end, label->value);
		if (length + (end - pair) >= STRING_MAX)
			continue;
		memcpy(text + length, pair, end - pair);
		length += end - pair;
	}
	text[length] = '\0';
	return length;
}

int label_set_intern(const struct label_set *set, struct bd_profile *profile)
{
	char text[STRING_MAX];

	return strings_intern_bytes(&profile->strings, text, label_set_spell(set, text));
}

static const struct label *find_id(const struct label_set *set, const char *key, size_t digits)
{
	for (const struct label *label = set->items; label < set->items + set->count; label++) {
		if (strcmp(label->key, key) == 0 &&
		    strspn(label->value, "0123456789abcdef") == digits && !label->value[digits])
			return label;
	}
	return NULL;
}

struct span_link span_link_of(const struct label_set *set)
{
	const struct label *span = find_id(set, LABEL_SPAN_ID, 16);

	return (struct span_link){span ? find_id(set, LABEL_TRACE_ID, 32) : NULL, span};
}
