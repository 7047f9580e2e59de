#include "base/strings.h"

#include "base/intern.h"
#include "base/text.h"

static int find(const struct strings *strings, const char *text, uint64_t hash)
{
	int position =
		vec_find(known, &strings->texts, &strings->index, hash, strcmp(*known, text) == 0);

	return position < 0 ? position : position + 1;
}

int strings_find(const struct strings *strings, const char *text)
{
	return *text ? find(strings, text, hash_bytes(text, strlen(text))) : 0;
}

int strings_intern_bytes(struct strings *strings, const char *text, size_t length)
{
	char clean[STRING_MAX];

	if (!length)
		return 0;
	length = text_clean(clean, sizeof(clean), text, length);

	uint64_t hash = hash_bytes(clean, length);
	int id = find(strings, clean, hash);

	if (id >= 0)
		return id;

	AUTO_FREE char *copy = strdup(clean);

	if (!copy || vec_push_indexed(&strings->texts, &strings->index, hash, TAKE(copy)) < 0)
		return -ENOMEM;
	strings->bytes += length + 1;
	return (int)strings->texts.count;
}

int strings_intern(struct strings *strings, const char *text)
{
	return text ? strings_intern_bytes(strings, text, strlen(text)) : 0;
}

void strings_deinit(struct strings *strings)
{
	vec_for_each(text, &strings->texts)
		free(*text);
	vec_free(&strings->texts);
	index_deinit(&strings->index);
	strings->bytes = 0;
}
