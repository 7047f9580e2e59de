#include "base/strings.h"

#include "base/text.h"

int strings_intern_bytes(struct strings *strings, const char *text, size_t length)
{
	char clean[STRING_MAX], *copy;
	struct index_probe probe;
	uint32_t position;
	uint64_t hash;

	if (!length)
		return 0;
	length = text_clean(clean, sizeof(clean), text, length);
	hash = hash_bytes(clean, length);
	probe = index_probe(&strings->index, hash);
	while (index_next(&probe, &position)) {
		if (strcmp(strings->texts.items[position], clean) == 0)
			return (int)position + 1;
	}

	copy = strdup(clean);
	if (!copy || vec_reserve(&strings->texts, 1) ||
	    index_add(&strings->index, hash, strings->texts.count)) {
		free(copy);
		return -ENOMEM;
	}
	strings->texts.items[strings->texts.count++] = copy;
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
