/*
 * The command's messages on standard error, and its exit statuses. Each message is one line, and is
 * made safe for a terminal whatever names went into it.
 */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "base/text.h"
#include "command/common/status_line.h"

/* Exit statuses. */
enum {
	STATUS_DONE = -1, /* nothing is left to do, as after --help; main() exits with 0 */
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
};

/* In a variadic function: formats its arguments, which follow `format`, into the array `text`. */
#define FORMAT_ARGUMENTS(text, format)                                                             \
	({                                                                                         \
		va_list arguments_;                                                                \
		va_start(arguments_, format);                                                      \
		vsnprintf(text, sizeof(text), format, arguments_);                                 \
		va_end(arguments_);                                                                \
	})

/* The same, but the result is clean text; see text_clean(). */
#define FORMAT_CLEAN(text, format)                                                                 \
	({                                                                                         \
		char raw_[sizeof(text)];                                                           \
		FORMAT_ARGUMENTS(raw_, format);                                                    \
		text_clean(text, sizeof(text), raw_, strlen(raw_));                                \
	})

/* As fail(), for a call that has just set errno. Adds the errno's text to `what`, a literal. */
#define fail_errno(error, what) fail(error, last_errno(), what ": %s", errno_text(-errno))

void print_message(const char *prefix, const char *format, ...) PRINTF_LIKE(2);
#define print_error(...) print_message("", __VA_ARGS__)
#define print_warning(...) print_message("warning: ", __VA_ARGS__)
#define print_notice(...) print_message("note: ", __VA_ARGS__)

/* Prints the error, and returns STATUS_FAILED. */
int failure(const struct bd_error *error);
int failure_no_memory(void);
/* Points to the help of `command`, which may be NULL, and returns STATUS_USAGE. */
int usage_error(const char *command, const char *format, ...) PRINTF_LIKE(2);

/* For the library's `on_log`. Debug lines show only when BACKDRAFT_DEBUG is set. */
bd_log_fn print_log;
