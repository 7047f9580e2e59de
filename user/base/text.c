#include "base/text.h"

#include <locale.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

static bool is_printable(uint32_t code)
{
	if (code < 0x20 || (code >= 0x7f && code < 0xa0))
		return false;
	if ((code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069))
		return false;
	/* Surrogates are not UTF-8, and XML refuses U+FFFE and U+FFFF. */
	if ((code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff)
		return false;
	return code <= 0x10ffff;
}

/* Returns the length of the printable character at `bytes`, or 0 if there is none. */
static size_t decode_printable(const uint8_t *bytes, size_t available, wchar_t *decoded)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	size_t length;
	uint32_t code;

	*decoded = bytes[0];
	if (bytes[0] < 0x80)
		return is_printable(bytes[0]);
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	if (length > available)
		return 0;
	code = bytes[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	*decoded = (wchar_t)code;
	return code >= smallest[length] && is_printable(code) ? length : 0;
}

size_t text_clean(char *out, size_t capacity, const char *text, size_t length)
{
	size_t used = 0, most = length < capacity ? length : capacity - 1;

	/* Nearly every name is plain ASCII to its end. */
	while (used < most && text[used] >= ' ' && text[used] <= '~')
		used++;
	if (used)
		memcpy(out, text, used);
	for (size_t at = used; at < length;) {
		wchar_t code;
		size_t size = decode_printable((const uint8_t *)text + at, length - at, &code);

		if (used + (size ? size : 4) >= capacity)
			break;
		if (size) {
			memcpy(out + used, text + at, size);
			used += size;
			at += size;
		} else {
			out[used++] = '\\';
			out[used++] = 'x';
			text_hex(out + used, text + at++, 1);
			used += 2;
		}
	}
	out[used] = '\0';
	return used;
}

/* Loaded once and then constant. NULL on a system that lacks it. */
static locale_t utf8_locale;

static void load_utf8_locale(void)
{
	utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

static int character_width(wchar_t code)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (code < 0x80)
		return 1;
	pthread_once(&once, load_utf8_locale);

	locale_t previous = uselocale(utf8_locale);
	int width = wcwidth(code);

	uselocale(previous);
	/* An unknown character gets all the room that it could need. None below U+1100 is wide. */
	return width >= 0 ? width : code < 0x1100 ? 1 : 2;
}

struct text_character text_character_at(const char *text)
{
	wchar_t code;
	/* The terminator continues no sequence, so nothing past it is read. */
	int size = (int)decode_printable((const uint8_t *)text, 4, &code);

	return size ? (struct text_character){code, size, character_width(code)}
		    : (struct text_character){0xfffd, 1, 1};
}

int text_width(const char *text)
{
	int width = 0;

	while (*text) {
		struct text_character character = text_character_at(text);

		width += character.width;
		text += character.size;
	}
	return width;
}

void text_hex(char *out, const void *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	const uint8_t *byte = bytes;

	for (size_t i = 0; i < size; i++) {
		*out++ = digits[byte[i] >> 4];
		*out++ = digits[byte[i] & 15];
	}
	*out = '\0';
}

char **text_list_copy(const char *const *texts)
{
	size_t count = 0, bytes = 0;

	for (; texts && texts[count]; count++)
		bytes += strlen(texts[count]) + 1;

	char **copy = malloc((count + 1) * sizeof(*copy) + bytes);

	if (!copy)
		return NULL;

	char *at = (char *)(copy + count + 1);

	for (size_t i = 0; i < count; i++) {
		copy[i] = at;
		at = stpcpy(at, texts[i]) + 1;
	}
	copy[count] = NULL;
	return copy;
}

char *text_put_utf8(char *out, uint32_t point)
{
	static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	if (!point || point > 0x10ffff)
		return stpcpy(out, "?");
	*out++ = (char)(leads[more] | point >> 6 * more);
	while (more--)
		*out++ = (char)(0x80 | (point >> 6 * more & 0x3f));
	return out;
}
