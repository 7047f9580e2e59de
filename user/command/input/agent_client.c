#include "command/input/agent_client.h"

#include <event2/http.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/typed_text.h"
#include "base/writer.h"
#include "command/common/libcurl.h"
#include "command/common/message.h"

#define CONNECT_SECONDS 10L
/* An agent gives up on a profile after two minutes. */
#define SILENT_SECONDS 150L
#define ANSWER_BYTES_MAX GIB
#define TOKEN_BYTES_MAX (4 * KIB)

struct download {
	CURL *handle;
	int body;
	uint64_t size;
	char *token;
	char problem[CURL_ERROR_SIZE];
};

static void download_deinit(struct download *download)
{
	if (download->handle)
		libcurl.easy_cleanup(download->handle);
	close_fd(&download->body);
	free(download->token);
}

static const char *after_scheme(const char *address)
{
	if (text_starts_with(address, "http://") || text_starts_with(address, "https://"))
		return strchr(address, '/') + 2;
	return address;
}

/* What follows the user and the password. */
static const char *host_of(const char *address)
{
	const char *start = after_scheme(address), *at = memrchr(start, '@', strcspn(start, "/?#"));

	return at ? at + 1 : start;
}

bool is_agent_address(const char *operand)
{
	size_t length = strcspn(operand, "/?#");
	const char *port = memrchr(operand, ':', length);

	if (after_scheme(operand) != operand)
		return true;
	return port && port > operand && port + 1 < operand + length &&
	       port + 1 + strspn(port + 1, "0123456789") == operand + length &&
	       access(operand, F_OK) != 0;
}

char *agent_address_show(const char *address)
{
	char *shown;

	return asprintf(&shown, "%.*s%s", (int)(after_scheme(address) - address), address,
			host_of(address)) < 0
		       ? NULL
		       : shown;
}

static void add_parameter(const char *name, const char *value, void *context)
{
	struct writer *url = context;
	AUTO_FREE char *encoded = evhttp_encode_uri(value);

	if (encoded)
		writer_printf(url, "&%s=%s", name, encoded);
	else
		url->error = -ENOMEM;
}

/* The agent may be in another time zone. */
static void add_filters(struct writer *url, struct input_filter selection)
{
	const struct shown from = show_instant(selection.from.ns),
			   to = show_instant(selection.to.ns);

	if (selection.from.kind == SINCE_1970)
		selection.from.text = from.text;
	if (selection.to.kind == SINCE_1970)
		selection.to.text = to.text;
	input_filter_spell(&selection, add_parameter, url);
}

/* A link to the page or to /snapshot will do, and a proxy's path stays in front. */
static void write_url(struct writer *url, const char *address, const struct input_filter *selection)
{
	size_t length = strcspn(address, "?#");
	const char *query = address[length] == '?' ? address + length + 1 : "";
	AUTO_FREE char *base = strndup(address, length);

	if (base && text_ends_with(base, "/snapshot"))
		length -= strlen("/snapshot");
	length -= address[length - 1] == '/';
	writer_printf(url, "%s%.*s/snapshot?format=bdr",
		      after_scheme(address) == address ? "http://" : "", (int)length, address);
	if (!strcspn(query, "#"))
		writer_text(url, "&last=all");
	for (; (length = strcspn(query, "&#")); query += length + (query[length] == '&')) {
		if (!text_starts_with(query, "format="))
			writer_printf(url, "&%.*s", (int)length, query);
	}
	add_filters(url, *selection);
	writer_char(url, '\0');
}

static size_t keep_bytes(char *bytes, size_t size, size_t count, void *context)
{
	struct download *download = context;

	download->size += size * count;
	if (download->size > ANSWER_BYTES_MAX || write_all(download->body, bytes, size * count))
		return 0;
	return size * count;
}

static int use_token(struct download *download, const char *path, struct bd_error *error)
{
	int err = read_file_at(AT_FDCWD, path, TOKEN_BYTES_MAX, &download->token, NULL);

	if (err)
		return fail(error, err, "cannot read the token in %s: %s", path, errno_text(err));

	char *word = typed_text_start(download->token);

	word += strspn(word, " \t\r\n");
	word[strcspn(word, " \t\r\n")] = '\0';
	if (libcurl.easy_setopt(download->handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER) ||
	    libcurl.easy_setopt(download->handle, CURLOPT_XOAUTH2_BEARER, word))
		return fail_no_memory(error);
	return 0;
}

static bool is_loopback(const char *host)
{
	return text_starts_with(host, "localhost:") || text_starts_with(host, "127.") ||
	       text_starts_with(host, "[::1]");
}

static bool set_options(struct download *download, const char *url)
{
	CURL *handle = download->handle;

	return !libcurl.easy_setopt(handle, CURLOPT_URL, url) &&
	       !libcurl.easy_setopt(handle, CURLOPT_PROXY, is_loopback(host_of(url)) ? "" : NULL) &&
	       !libcurl.easy_setopt(handle, CURLOPT_USERAGENT, "backdraft/" BD_VERSION) &&
	       !libcurl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS) &&
	       !libcurl.easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L) &&
	       !libcurl.easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, SILENT_SECONDS) &&
	       !libcurl.easy_setopt(handle, CURLOPT_ERRORBUFFER, download->problem) &&
	       !libcurl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_bytes) &&
	       !libcurl.easy_setopt(handle, CURLOPT_WRITEDATA, download);
}

static int read_answer(const struct download *download, const char *name,
		       struct bd_profile **profile, struct bd_error *error)
{
	const struct bd_read_options options = {sizeof(options), name, print_log, NULL};
	char start[256] = "";
	long status = 0;

	libcurl.easy_getinfo(download->handle, CURLINFO_RESPONSE_CODE, &status);
	if (status == HTTP_OK && lseek(download->body, 0, SEEK_SET) == 0)
		return bd_profile_read(download->body, &options, profile, error);
	if (status == 401)
		return fail(error, -EACCES,
			    "%s wants its token, or another: give it with --token-file", name);
	read_exactly_at(download->body, start, MIN(download->size, sizeof(start) - 1), 0);
	return fail(error, -EREMOTEIO, "%s answered %ld: %.*s", name, status,
		    (int)strcspn(start, "\r\n"), start);
}

int agent_fetch(const char *address, const char *token_file, const struct input_filter *selection,
		struct bd_profile **profile, struct bd_error *error)
{
	CLEANUP(download_deinit)
	struct download download = {.body = memfd_create("answer", MFD_CLOEXEC)};
	CLEANUP(writer_deinit) struct writer url = writer_to_memory();
	AUTO_FREE char *name = agent_address_show(address);
	int err = libcurl_load("ask an agent", error);

	if (err)
		return err;
	write_url(&url, address, selection);
	download.handle = libcurl.easy_init();
	if (download.body < 0 || !name || writer_flush(&url) || !download.handle ||
	    !set_options(&download, url.buffer.items))
		return fail_no_memory(error);
	err = token_file ? use_token(&download, token_file, error) : 0;
	if (err)
		return err;

	CURLcode code = libcurl.easy_perform(download.handle);

	if (code)
		return fail(error, -EHOSTUNREACH, "cannot get a profile from %s: %s", name,
			    *download.problem ? download.problem : libcurl.easy_strerror(code));
	return read_answer(&download, name, profile, error);
}
