#include "command/agent/push/credentials.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/file.h"
#include "base/typed_text.h"

#define FILE_MAX (64 * KIB)
#define TELLING_BYTES 8
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

typedef int parse_fn(struct credentials *credentials, char *text, const char *path,
		     struct bd_error *error);

/* Not by libcurl's own calls: the files are checked even where it is never loaded. */
static int append(struct curl_slist **list, const char *text)
{
	size_t size = strlen(text) + 1;

	while (*list)
		list = &(*list)->next;
	*list = malloc(sizeof(**list) + size);
	if (!*list)
		return -ENOMEM;
	**list = (struct curl_slist){.data = memcpy(*list + 1, text, size)};
	return 0;
}

static void free_list(struct curl_slist *list)
{
	for (struct curl_slist *next; list; list = next) {
		next = list->next;
		free(list);
	}
}

static int add_header(struct credentials *credentials, const char *name, const char *scheme,
		      const char *value)
{
	AUTO_FREE char *line = NULL;

	if (asprintf(&line, "%s: %s%s", name, scheme, value) < 0) {
		line = NULL;
		return -ENOMEM;
	}
	return append(&credentials->headers, line);
}

int credentials_add_header(struct credentials *credentials, const char *name, const char *value)
{
	return add_header(credentials, name, "", value);
}

static int add_secret(struct credentials *credentials, const char *name, const char *scheme,
		      const char *value, struct bd_error *error)
{
	if (append(&credentials->secrets, value) || add_header(credentials, name, scheme, value))
		return fail_no_memory(error);
	return 0;
}

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, " \t\r\n");
}

static bool is_one_line(const char *text)
{
	for (const char *at = text; *at; at++) {
		if (iscntrl((unsigned char)*at))
			return false;
	}
	return *text;
}

static int parse_token(struct credentials *credentials, char *text, const char *path,
		       struct bd_error *error)
{
	text = trim(text);
	if (!is_one_line(text))
		return fail(error, -EINVAL, "%s must hold a token, on one line", path);
	/* No token has one, but a no-break space or a curly quote comes along with a paste. */
	for (const char *at = text; *at; at++) {
		if (!isascii(*at))
			return fail(error, -EINVAL,
				    "%s holds a character that is not ASCII, so it is no token",
				    path);
	}
	return add_secret(credentials, "Authorization", "Bearer ", text, error);
}

static int parse_basic(struct credentials *credentials, char *text, const char *path,
		       struct bd_error *error)
{
	CLEANUP(writer_deinit) struct writer encoded = writer_to_memory();
	const char *colon;

	text = trim(text);
	colon = strchr(text, ':');
	if (!colon || !is_one_line(text))
		return fail(error, -EINVAL, "%s must hold USER:PASSWORD, on one line", path);
	writer_base64(&encoded, text, strlen(text));
	writer_char(&encoded, '\0');
	/* Some services take a key as the user, with no password. */
	if (encoded.error || append(&credentials->secrets, colon[1] ? colon + 1 : text))
		return fail_no_memory(error);
	return add_secret(credentials, "Authorization", "Basic ", encoded.buffer.items, error);
}

static bool is_ours(const struct credentials *credentials, const char *name)
{
	static const char *const framing[] = {"Content-Type", "Content-Length", "Content-Encoding",
					      "Transfer-Encoding"};
	size_t length = strlen(name);
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(framing); i++)
		found |= strcasecmp(name, framing[i]) == 0;
	for (const struct curl_slist *line = credentials->headers; line; line = line->next)
		found |= strncasecmp(line->data, name, length) == 0 && line->data[length] == ':';
	return found;
}

static int parse_headers(struct credentials *credentials, char *text, const char *path,
			 struct bd_error *error)
{
	int failed = 0;

	for (int number = 1; text && !failed; number++) {
		char *name = trim(typed_text_next_line(&text));
		size_t length = strspn(name, LETTERS DIGITS "-_.");
		char *value = length && name[length] == ':' ? trim(name + length + 1) : NULL;

		if (!*name || *name == '#')
			continue;
		if (!value || !is_one_line(value))
			return fail(error, -EINVAL, "%s, line %d: write 'Name: value'", path,
				    number);
		name[length] = '\0';
		if (is_ours(credentials, name))
			return fail(error, -EINVAL, "%s, line %d: that header is already set", path,
				    number);
		failed = add_secret(credentials, name, "", value, error);
	}
	return failed;
}

int credentials_fail_to_read(const char *path, int code, struct bd_error *error)
{
	return fail(error, code, "cannot read %s: %s", path,
		    code == -EINVAL ? "not a regular file" : errno_text(code));
}

static int read_file(struct credentials *credentials, const char *path, parse_fn *parse,
		     struct bd_error *error)
{
	AUTO_CLOSE int fd = -1;
	AUTO_FREE char *text = NULL;
	size_t size = 0;
	int failed;

	if (!path)
		return 0;
	fd = open_regular_in_root(-1, path);
	failed = fd < 0 ? fd : read_to_end(fd, FILE_MAX, &text, &size);
	if (failed)
		return credentials_fail_to_read(path, failed, error);
	if (strlen(text) != size)
		return fail(error, -EINVAL, "%s " TYPED_TEXT_REFUSAL, path);
	return parse(credentials, typed_text_start(text), path, error);
}

int credentials_read(struct credentials *credentials, const struct push_settings *settings,
		     struct bd_error *error)
{
	int failed =
		read_file(credentials, settings->token_file, parse_token, error)
			?: read_file(credentials, settings->basic_auth_file, parse_basic, error);

	if (!failed && settings->tenant &&
	    credentials_add_header(credentials, "X-Scope-OrgID", settings->tenant))
		failed = fail_no_memory(error);
	return failed ?: read_file(credentials, settings->headers_file, parse_headers, error);
}

void credentials_deinit(struct credentials *credentials)
{
	free_list(TAKE(credentials->headers));
	free_list(TAKE(credentials->secrets));
}

bool credentials_appear_in(const struct credentials *credentials, const char *text, size_t size)
{
	for (const struct curl_slist *secret = credentials->secrets; secret;
	     secret = secret->next) {
		size_t length = strlen(secret->data), part = MIN(length, TELLING_BYTES);

		for (size_t at = 0; at + part <= length; at++) {
			if (memmem(text, size, secret->data + at, part))
				return true;
		}
	}
	return false;
}
