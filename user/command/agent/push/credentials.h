/* Reads tokens, passwords and headers from their files, and makes the headers of a push request. */
#pragma once

#include <curl/curl.h>

#include "command/agent/push/push.h"

/* A zeroed one is empty. */
struct credentials {
	struct curl_slist *headers;
	struct curl_slist *secrets; /* each in every form that a receiver may repeat */
};

/* Call credentials_deinit() either way. No message holds any of a file's contents. */
int credentials_read(struct credentials *credentials, const struct push_settings *settings,
		     struct bd_error *error);
void credentials_deinit(struct credentials *credentials);

/* Adds a header that is no secret. Returns 0 or -ENOMEM. */
int credentials_add_header(struct credentials *credentials, const char *name, const char *value);

/* Whether text from a receiver repeats a secret, or a telling part of one. */
bool credentials_appear_in(const struct credentials *credentials, const char *text, size_t size);

/* Describes a failure of open_regular_in_root() or read_to_end(), and returns `code`. */
int credentials_fail_to_read(const char *path, int code, struct bd_error *error);
