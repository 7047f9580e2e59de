#include "command/agent/push/transfer.h"

#include "base/text.h"
#include "command/common/libcurl.h"

#define MAX_RETRY_AFTER_S 3600
#define QUOTED_BYTES 300

static size_t keep_reply(char *bytes, size_t one, size_t size, void *context)
{
	struct push_transfer *transfer = context;
	size_t kept = MIN(one * size, sizeof(transfer->reply) - transfer->reply_size);

	memcpy(transfer->reply + transfer->reply_size, bytes, kept);
	transfer->reply_size += kept;
	return one * size;
}

static int add_headers(struct credentials *credentials, const struct backend *backend)
{
	const char *encoding = backend->content_encoding;
	int err = encoding ? credentials_add_header(credentials, "Content-Encoding", encoding) : 0;

	err = err ?: credentials_add_header(credentials, "Content-Type", backend->content_type);
	/* An empty value stops libcurl from asking leave before it sends a large body. */
	return err ?: credentials_add_header(credentials, "Expect", "");
}

static bool set_tls(CURL *handle, const struct push_settings *settings)
{
	if (settings->ca_file) {
		libcurl.easy_setopt(handle, CURLOPT_CAPATH, NULL);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
		/* Or a replaced file would go unread for a day. */
		libcurl.easy_setopt(handle, CURLOPT_CA_CACHE_TIMEOUT, 0L);
#endif
		if (libcurl.easy_setopt(handle, CURLOPT_CAINFO, settings->ca_file))
			return false;
	}
	return !libcurl.easy_setopt(handle, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
	       !libcurl.easy_setopt(handle, CURLOPT_SSLCERT, settings->certificate_file) &&
	       !libcurl.easy_setopt(handle, CURLOPT_SSLKEY, settings->key_file) &&
	       /* Or OpenSSL would ask the terminal for an encrypted key's password. */
	       !libcurl.easy_setopt(handle, CURLOPT_KEYPASSWD, "");
}

/* Redirects are not followed: libcurl would take our own headers to any host. */
static bool set_options(struct push_transfer *transfer, const struct push_settings *settings,
			const struct push_endpoint *endpoint, const struct push_request *request)
{
	long timeout_ms = (long)MIN(MAX(settings->timeout_ns / NS_PER_MS, 1), INT32_MAX);
	CURL *handle = transfer->handle;

	return set_tls(handle, settings) &&
	       !libcurl.easy_setopt(handle, CURLOPT_URL, endpoint->url) &&
	       !libcurl.easy_setopt(handle, CURLOPT_PROXY, endpoint->is_loopback ? "" : NULL) &&
	       !libcurl.easy_setopt(handle, CURLOPT_USERAGENT, "backdraft/" BD_VERSION) &&
	       !libcurl.easy_setopt(handle, CURLOPT_HTTPHEADER, transfer->credentials.headers) &&
	       !libcurl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE, (long)request->size) &&
	       !libcurl.easy_setopt(handle, CURLOPT_POSTFIELDS, &request->body[0]) &&
	       !libcurl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, timeout_ms) &&
	       !libcurl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L) &&
	       !libcurl.easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->problem) &&
	       !libcurl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_reply) &&
	       !libcurl.easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
}

bool transfer_start(struct push_transfer *transfer, CURLM *multi,
		    const struct push_settings *settings, const struct push_endpoint *endpoint,
		    const struct push_request *request, struct transfer_result *result)
{
	*transfer = (struct push_transfer){.handle = libcurl.easy_init(),
					   .backend = endpoint->backend,
					   .body_size = request->size};
	*result = (struct transfer_result){.outcome = PUSH_NO_CREDENTIALS};
	if (!credentials_read(&transfer->credentials, settings, &result->note)) {
		if (transfer->handle && !add_headers(&transfer->credentials, endpoint->backend) &&
		    set_options(transfer, settings, endpoint, request) &&
		    !libcurl.multi_add_handle(multi, transfer->handle))
			return true;
		result->outcome = PUSH_NO_MEMORY;
		error_format(&result->note, -ENOMEM, "out of memory");
	}
	transfer_stop(transfer, multi);
	return false;
}

static enum push_outcome outcome_of_error(const struct push_transfer *transfer, CURLcode code)
{
	switch (code) {
	case CURLE_OPERATION_TIMEDOUT:
		return PUSH_TIMED_OUT;
	case CURLE_OUT_OF_MEMORY:
		return PUSH_NO_MEMORY;
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_SSL_CERTPROBLEM:
	case CURLE_SSL_CACERT_BADFILE:
	case CURLE_PEER_FAILED_VERIFICATION:
		return PUSH_TLS_FAILED;
	default:
		/* In TLS 1.3 a server objects to the client's certificate after the handshake. */
		return strstr(transfer->problem, " alert ") ? PUSH_TLS_FAILED : PUSH_UNREACHABLE;
	}
}

static void describe(const struct push_transfer *transfer, long status, const char *remark,
		     struct push_reply reply, struct transfer_result *result)
{
	size_t size = MIN(reply.text_size, QUOTED_BYTES);
	char text[QUOTED_BYTES + 1] = "";

	while (size && strchr(" \r\n", reply.text[size - 1]))
		size--;
	if (size && credentials_appear_in(&transfer->credentials, reply.text, reply.text_size))
		remark = " (its text is withheld, since it repeats a secret)";
	else if (size)
		text_clean(text, sizeof(text), reply.text, size);
	if (result->outcome != PUSH_ACCEPTED || size)
		error_format(&result->note, -EIO, "HTTP %ld%s%s%s", status, remark,
			     *text ? ": " : "", text);
}

static void judge_reply(const struct push_transfer *transfer, long status,
			struct transfer_result *result)
{
	bool accepted = status / 100 == 2;
	struct push_reply reply = transfer->backend->read_reply(
		accepted, cursor_over(transfer->reply, transfer->reply_size));
	const char *remark = "", *type = NULL;
	curl_off_t seconds = 0;

	libcurl.easy_getinfo(transfer->handle, CURLINFO_CONTENT_TYPE, &type);
	result->outcome = PUSH_REFUSED;
	if (status / 100 == 3) {
		remark = ", a redirect, which is not followed";
		reply.text_size = 0;
	} else if (accepted && type && text_starts_with(type, "text/html")) {
		remark = " with a web page, so this is not a receiver of profiles";
		reply.text_size = 0;
	} else if (accepted) {
		result->rejected_profiles = reply.rejected_profiles;
		result->outcome = reply.rejected_profiles ? PUSH_PARTLY_REJECTED : PUSH_ACCEPTED;
		remark = reply.rejected_profiles ? ", with some profiles rejected" : "";
	} else if (status == 413) {
		result->outcome = PUSH_TOO_LARGE;
	} else if (transfer->backend->may_retry(status)) {
		libcurl.easy_getinfo(transfer->handle, CURLINFO_RETRY_AFTER, &seconds);
		result->retry_after_ns = MIN(MAX(seconds, 0), MAX_RETRY_AFTER_S) * NS_PER_S;
		result->outcome = PUSH_UNAVAILABLE;
	}
	describe(transfer, status, remark, reply, result);
}

void transfer_judge(const struct push_transfer *transfer, CURLcode code,
		    struct transfer_result *result)
{
	const char *problem = transfer->problem;
	curl_off_t sent = 0;
	long status = 0;

	*result = (struct transfer_result){0};
	libcurl.easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
	/* A status stands even if the rest never came: to send again would count samples twice. */
	if (status >= 200) {
		judge_reply(transfer, status, result);
		return;
	}
	if (!*problem || credentials_appear_in(&transfer->credentials, problem, strlen(problem)))
		problem = libcurl.easy_strerror(code);
	result->outcome = outcome_of_error(transfer, code);
	/* A receiver that has the whole request and is merely slow goes on to store it. */
	libcurl.easy_getinfo(transfer->handle, CURLINFO_SIZE_UPLOAD_T, &sent);
	result->may_be_stored =
		result->outcome == PUSH_TIMED_OUT && (size_t)sent >= transfer->body_size;
	error_format(&result->note, -EIO, "%s%s", problem,
		     result->may_be_stored ? "; the receiver may have stored the request" : "");
}

void transfer_stop(struct push_transfer *transfer, CURLM *multi)
{
	if (transfer->handle) {
		libcurl.multi_remove_handle(multi, transfer->handle);
		libcurl.easy_cleanup(TAKE(transfer->handle));
	}
	credentials_deinit(&transfer->credentials);
}
