/*
 * Loads libcurl at run time. It depends on thirty other libraries, so it is loaded only when there
 * is a URL to push to or to read from.
 */
#pragma once

#include <curl/curl.h>

#include "base/error.h"

/* clang-format off */
#define LIBCURL_CALLS(X) \
	X(easy_cleanup) X(easy_getinfo) X(easy_init) X(easy_perform) X(easy_setopt) \
	X(easy_strerror) X(free) X(global_init) X(multi_add_handle) X(multi_cleanup) \
	X(multi_info_read) X(multi_init) X(multi_perform) X(multi_poll) X(multi_remove_handle) \
	X(multi_wakeup) X(url) X(url_cleanup) X(url_get) X(url_set)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define LIBCURL_MEMBER(name) typeof(curl_##name) *name;

/* Usable once libcurl_load() has succeeded. */
extern struct libcurl {
	LIBCURL_CALLS(LIBCURL_MEMBER)
} libcurl;

/* Only the first success does anything. Call it from one thread. `purpose` is a verb. */
int libcurl_load(const char *purpose, struct bd_error *error);
