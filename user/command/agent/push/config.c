#include "command/agent/push/config.h"

#include <ctype.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "command/agent/push/backend.h"
#include "command/agent/push/credentials.h"
#include "command/common/libcurl.h"

#define DEFAULT_TIMEOUT (10 * NS_PER_S)
#define DEFAULT_BACKOFF (500 * NS_PER_MS)
#define DEFAULT_QUEUE (8 * MIB)
#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static const struct backend *const backends[] = {&pyroscope_backend, &otlp_backend};

static const char *const reserved_labels[] = {
	"service.name",	      "process",
	"container",	      "pod",
	"namespace",	      "process.title",
	"container.id",	      "container.name",
	"k8s.pod.name",	      "k8s.namespace.name",
	"k8s.container.name", "process.executable.name",
};

static bool made_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

/* Empty text counts as none. */
static int keep(struct push_config *config, const char **text)
{
	char *copy;

	if (!*text || !**text) {
		*text = NULL;
		return 0;
	}
	copy = strdup(*text);
	if (!copy || vec_push(&config->texts, copy)) {
		free(copy);
		return -ENOMEM;
	}
	*text = copy;
	return 0;
}

/* Steps over a prefix such as "otlp+". */
static const struct backend *take_prefix(const char **url)
{
	for (size_t i = 0; i < ARRAY_SIZE(backends); i++) {
		size_t length = strlen(backends[i]->name);

		if (text_starts_with(*url, backends[i]->name) && (*url)[length] == '+') {
			*url += length + 1;
			return backends[i];
		}
	}
	return NULL;
}

static const struct backend *infer_backend(const char *base, const char *port)
{
	for (size_t i = 0; i < ARRAY_SIZE(backends); i++) {
		if (text_ends_with(base, backends[i]->path))
			return backends[i];
	}
	for (size_t i = 0; port && i < ARRAY_SIZE(backends); i++) {
		if (strcmp(port, backends[i]->port) == 0)
			return backends[i];
	}
	return NULL;
}

static bool is_loopback(const char *host)
{
	return strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
	       (text_starts_with(host, "127.") && made_of(host, "0123456789."));
}

static void free_url(CURLU **url)
{
	libcurl.url_cleanup(*url);
}

static void free_part(char **part)
{
	libcurl.free(*part);
}

static int resolve(const char *text, struct push_endpoint *endpoint, struct bd_error *error)
{
	CLEANUP(free_url) CURLU *parts = libcurl.url();
	CLEANUP(free_part) char *host = NULL;
	CLEANUP(free_part) char *port = NULL;
	const char *base = text;
	size_t length;

	/* This one is not quoted, since it may hold a password. */
	if (strpbrk(text, "@?#"))
		return fail(
			error, -EINVAL,
			"a push URL may not have a user, a password or a query: put credentials "
			"in a file, for --push-basic-auth-file or --push-token-file");
	endpoint->backend = take_prefix(&base);
	length = strlen(base);
	if (!parts)
		return fail_no_memory(error);
	if ((!text_starts_with(base, "http://") && !text_starts_with(base, "https://")) ||
	    length > PUSH_MAX_URL / 2 || !made_of(base, ALPHANUMERIC "-._~:/[]%+=,") ||
	    libcurl.url_set(parts, CURLUPART_URL, base, 0) ||
	    libcurl.url_get(parts, CURLUPART_HOST, &host, 0))
		return fail(error, -EINVAL,
			    "cannot push to '%.200s': write pyroscope+http://HOST:4040 or "
			    "otlp+http://HOST:4318, or the same with https",
			    text);
	libcurl.url_get(parts, CURLUPART_PORT, &port, 0);
	while (base[length - 1] == '/')
		length--;
	snprintf(endpoint->url, sizeof(endpoint->url), "%.*s", (int)length, base);
	if (!endpoint->backend)
		endpoint->backend = infer_backend(endpoint->url, port);
	if (!endpoint->backend)
		return fail(error, -EINVAL,
			    "cannot tell what listens at %.200s: begin the URL with pyroscope+ or "
			    "otlp+",
			    text);
	if (!text_ends_with(endpoint->url, endpoint->backend->path))
		snprintf(endpoint->url + length, sizeof(endpoint->url) - length, "%s",
			 endpoint->backend->path);
	endpoint->is_loopback = is_loopback(host);
	return 0;
}

static int add_endpoint(struct push_config *config, const char *url, struct bd_error *error)
{
	struct push_endpoint endpoint = {0};
	int failed = libcurl_load("push", error) ?: resolve(url, &endpoint, error);

	if (failed)
		return failed;
	if (config->endpoint_count == PUSH_MAX_RECEIVERS)
		return fail(error, -EINVAL, "cannot push to more than %d URLs", PUSH_MAX_RECEIVERS);
	for (size_t i = 0; i < config->endpoint_count; i++) {
		if (strcmp(config->endpoints[i].url, endpoint.url) == 0)
			return fail(error, -EINVAL, "the push URL %.200s is given twice", url);
	}
	config->endpoints[config->endpoint_count++] = endpoint;
	return 0;
}

/* Pyroscope has underscores where OTLP has dots. */
static bool same_name(const char *a, const char *b)
{
	for (; *a && *b; a++, b++) {
		if (*a != *b && !(strchr("._", *a) && strchr("._", *b)))
			return false;
	}
	return *a == *b;
}

static bool is_taken(const struct push_config *config, const char *name)
{
	bool taken = false;

	for (size_t i = 0; i < ARRAY_SIZE(reserved_labels); i++)
		taken |= same_name(name, reserved_labels[i]);
	for (size_t i = 0; i < config->label_count; i++)
		taken |= same_name(name, config->labels[i].name);
	return taken;
}

static bool is_label_value(const char *text)
{
	char clean[PUSH_MAX_LABEL_VALUE + 1];

	return text_clean(clean, sizeof(clean), text, strlen(text)) && strcmp(clean, text) == 0;
}

bool push_label_is_taken(const struct push_config *config, const char *name)
{
	return is_taken(config, name) || same_name(name, "host.name") ||
	       same_name(name, "thread.name") || same_name(name, "container.image.name");
}

static int add_label(struct push_config *config, const char *text, struct bd_error *error)
{
	const char *name = text;
	char *value;

	if (keep(config, &name))
		return fail_no_memory(error);
	value = name ? strchr(name, '=') : NULL;
	if (value)
		*value++ = '\0';
	if (!value || !made_of(name, ALPHANUMERIC "_.") || !isalpha(*name) ||
	    strlen(name) > PUSH_MAX_LABEL_NAME || !is_label_value(value))
		return fail(error, -EINVAL,
			    "bad push label '%.100s': write NAME=VALUE, with a letter and then "
			    "letters, digits, _ or . in NAME, and 1 to %d bytes of text in VALUE",
			    text, PUSH_MAX_LABEL_VALUE);
	if (is_taken(config, name))
		return fail(error, -EINVAL,
			    "the push label '%s' is given twice, or is one that backdraft sets",
			    name);
	if (config->label_count == PUSH_MAX_LABELS)
		return fail(error, -EINVAL, "cannot push more than %d labels", PUSH_MAX_LABELS);
	config->has_host_label |= same_name(name, "host.name");
	config->labels[config->label_count++] = (struct otlp_label){name, value};
	return 0;
}

/*
 * A Collector accepts any number of labels, and we never learn that Pyroscope behind it has refused
 * the series. The user's host.name takes no room, since it replaces ours.
 */
static int check_label_count(const struct push_config *config, struct bd_error *error)
{
	for (size_t i = 0; i < config->endpoint_count; i++) {
		const struct push_endpoint *endpoint = &config->endpoints[i];

		if (config->label_count - config->has_host_label > endpoint->backend->max_labels)
			return fail(
				error, -EINVAL,
				"cannot push more than %zu labels to %.200s, since Pyroscope would "
				"refuse the series: leave some out, or have a Collector add them",
				endpoint->backend->max_labels, endpoint->url);
	}
	return 0;
}

static int check_files(const struct push_settings *settings, struct bd_error *error)
{
	const char *paths[] = {settings->ca_file, settings->certificate_file, settings->key_file};
	CLEANUP(credentials_deinit) struct credentials credentials = {0};

	if (settings->key_file && !settings->certificate_file)
		return fail(error, -EINVAL, "--push-key-file needs --push-cert-file");
	if (settings->token_file && settings->basic_auth_file)
		return fail(error, -EINVAL,
			    "choose one of --push-token-file and --push-basic-auth-file");
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO_CLOSE int fd = paths[i] ? open_regular_in_root(-1, paths[i]) : -1;

		if (paths[i] && fd < 0)
			return credentials_fail_to_read(paths[i], fd, error);
	}
	return credentials_read(&credentials, settings, error);
}

static int copy_settings(struct push_config *config, const struct push_settings *from,
			 struct bd_error *error)
{
	struct push_settings *to = &config->settings;
	const char **texts[] = {&to->service,	       &to->tenant,	 &to->ca_file,
				&to->certificate_file, &to->key_file,	 &to->token_file,
				&to->basic_auth_file,  &to->headers_file};

	*to = *from;
	to->urls = to->labels = NULL;
	to->timeout_ns = to->timeout_ns ?: DEFAULT_TIMEOUT;
	to->backoff_ns = to->backoff_ns ?: DEFAULT_BACKOFF;
	to->queue_bytes = to->queue_bytes ?: DEFAULT_QUEUE;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		if (keep(config, texts[i]))
			return fail_no_memory(error);
	}
	if (to->service && !is_label_value(to->service))
		return fail(error, -EINVAL, "bad service name '%.100s': use up to %d bytes of text",
			    to->service, PUSH_MAX_LABEL_VALUE);
	if (to->tenant && !made_of(to->tenant, ALPHANUMERIC "!-_.*'()"))
		return fail(error, -EINVAL, "bad tenant '%.100s': use letters, digits and !-_.*'()",
			    to->tenant);
	return check_files(to, error);
}

int push_config_create(const struct push_settings *settings, struct push_config **config,
		       struct bd_error *error)
{
	struct push_config *made = calloc(1, sizeof(*made));
	int failed = made ? copy_settings(made, settings, error) : fail_no_memory(error);

	for (size_t i = 0; !failed && settings->urls && settings->urls[i]; i++)
		failed = add_endpoint(made, settings->urls[i], error);
	for (size_t i = 0; !failed && settings->labels && settings->labels[i]; i++)
		failed = add_label(made, settings->labels[i], error);
	failed = failed ?: check_label_count(made, error);
	if (failed)
		push_config_destroy(TAKE(made));
	*config = made;
	return failed;
}

void push_config_destroy(struct push_config *config)
{
	if (!config)
		return;
	vec_for_each(text, &config->texts)
		free(*text);
	vec_free(&config->texts);
	free(config);
}

int push_check(const struct push_settings *settings, struct bd_error *error)
{
	struct push_config *config;
	int failed = push_config_create(settings, &config, error);

	push_config_destroy(config);
	return failed;
}
