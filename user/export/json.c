#include "export/json.h"

void json_escape(struct writer *out, const char *text)
{
	for (;;) {
		size_t plain = strcspn(text, "\"\\");

		writer_bytes(out, text, plain);
		if (!text[plain])
			return;
		writer_char(out, '\\');
		writer_char(out, text[plain]);
		text += plain + 1;
	}
}

void json_quote(struct writer *out, const char *text)
{
	writer_char(out, '"');
	json_escape(out, text);
	writer_char(out, '"');
}

void json_digits(struct writer *out, uint64_t value)
{
	char digits[20], *first = digits + sizeof(digits);

	do {
		*--first = '0' + value % 10;
		value /= 10;
	} while (value);
	writer_bytes(out, first, digits + sizeof(digits) - first);
}
