#include "profile/host_labels.h"

#include "base/util.h"

bool label_reader_next(struct label_reader *reader)
{
	while (*reader->rest) {
		size_t length = strcspn(reader->rest, ",");

		*(char *)mempcpy(reader->pair, reader->rest, MIN(length, STRING_MAX - 1)) = '\0';
		reader->rest += length + (reader->rest[length] == ',');

		char *equals = strchr(reader->pair, '=');

		if (equals && equals != reader->pair) {
			*equals = '\0';
			reader->key = reader->pair;
			reader->value = equals + 1;
			return true;
		}
	}
	return false;
}

bool host_labels_have(const char *labels, const char *key)
{
	for_each_host_label(label, labels) {
		if (strcmp(label.key, key) == 0)
			return true;
	}
	return false;
}

bool host_labels_are_pairs(const char *labels)
{
	size_t items = *labels != '\0';

	for (const char *at = labels; *at; at++)
		items += *at == ',';
	for_each_host_label(label, labels)
		items--;
	return !items;
}
