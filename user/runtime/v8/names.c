#include "runtime/v8/names.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "runtimes/v8/layout.h"

#define UNITS_MAX ((V8_NAME_MAX - 1) / 3)
#define FILE_URL "file://"
#define PACKAGES "/node_modules/"

struct units {
	uint16_t items[UNITS_MAX];
	size_t count;
};

static void to_utf8(const struct units *units, char *out)
{
	for (size_t i = 0; i < units->count; i++) {
		uint32_t point = units->items[i];

		if (point >> 10 == 0x36 && i + 1 < units->count &&
		    units->items[i + 1] >> 10 == 0x37)
			point = 0x10000 + ((point & 0x3ff) << 10 | (units->items[++i] & 0x3ff));
		out = text_put_utf8(out, point);
	}
	*out = '\0';
}

/* A module is known by its URL, in which spaces and the like are escaped. */
static void url_to_path(char *file)
{
	for (const char *from = file + strlen(FILE_URL); (*file = *from); file++, from++) {
		if (*from != '%' || !isxdigit((uint8_t)from[1]) || !isxdigit((uint8_t)from[2]))
			continue;
		*file = (char)(strtol((const char[]){from[1], from[2], 0}, NULL, 16) ?: '?');
		from += 2;
	}
}

bool v8_name_read(struct v8_name *name, struct cursor pieces)
{
	struct units function = {.count = 0}, file = {.count = 0};

	while (cursor_left(&pieces)) {
		struct v8_text text;

		cursor_read(&pieces, &text, sizeof(text));

		struct cursor characters = cursor_slice(&pieces, text.size);
		struct units *units = text.is_file ? &file : &function;

		if (characters.failed || (text.width != 1 && text.width != 2))
			return false;
		while (cursor_left(&characters) >= text.width && units->count < UNITS_MAX)
			units->items[units->count++] = cursor_uint(&characters, text.width);
	}
	to_utf8(&function, name->function);
	to_utf8(&file, name->file);
	if (text_starts_with(name->file, FILE_URL "/"))
		url_to_path(name->file);
	return true;
}

/* The directory of the innermost package in a path, such as "@scope/name/". Its length, or 0. */
static int find_package(const char *path, const char **package)
{
	const char *end = NULL;

	*package = NULL;
	for (const char *at = path; (at = strstr(at, PACKAGES)); at++)
		*package = at + strlen(PACKAGES);
	if (*package)
		end = strchr(*package, '/');
	if (end && **package == '@')
		end = strchr(end + 1, '/');
	return end ? (int)(end + 1 - *package) : 0;
}

/* Writes just enough of a path to tell a reader which module it is. */
static void show_file(char *out, size_t size, const char *path)
{
	const char *base = path_base(path), *package;
	int length = find_package(path, &package);

	if (!*path) {
		base = "eval";
	} else if (text_starts_with(path, "node:")) {
		base = path;
	} else if (!length && base > path && text_starts_with(base, "index.")) {
		const char *slash = memrchr(path, '/', base - 1 - path);

		base = slash ? slash + 1 : path;
	}
	snprintf(out, size, " (%.*s%s)", length, length ? package : "", base);
}

struct source_line v8_name_show(struct v8_name *name, uint32_t first_line, uint32_t line)
{
	int length;

	/* A file may have any number of these, and outputs tell functions apart by name. */
	if (!*name->function && first_line)
		length = snprintf(name->shown, sizeof(name->shown), "(anonymous:%u)", first_line);
	else
		length = snprintf(name->shown, sizeof(name->shown), "%s",
				  *name->function ? name->function : "(anonymous)");
	show_file(name->shown + length, sizeof(name->shown) - length, name->file);
	return (struct source_line){name->shown, *name->function ? name->function : "(anonymous)",
				    name->file, line};
}
