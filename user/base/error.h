/* Errors and log lines. Both are made safe to print, whatever names went into them. */
#pragma once

#include <errno.h>

#include "backdraft.h"
#include "base/util.h"

void error_format(struct bd_error *error, int code, const char *format, ...) PRINTF_LIKE(3);

/* Describes a failure in `error`, which may be NULL, and evaluates to `code`, a negative errno. */
#define fail(error, code, ...)                                                                     \
	({                                                                                         \
		int code_ = (code);                                                                \
		error_format(error, code_, __VA_ARGS__);                                           \
		code_;                                                                             \
	})

#define fail_no_memory(error) fail(error, -ENOMEM, "out of memory")

/* -errno, for a call that has just failed. */
static inline int last_errno(void)
{
	int code = -errno;

	return code < 0 ? code : -EIO;
}

/* Like strerror(), for a negative errno, from any thread. */
const char *errno_text(int code);

struct logger {
	bd_log_fn *write;
	void *context;
};

/* `log` may be NULL. */
void log_line(const struct logger *log, enum bd_log_level level, const char *format, ...)
	PRINTF_LIKE(3);

#define log_warning(log, ...) log_line(log, BD_LOG_WARNING, __VA_ARGS__)
#define log_notice(log, ...) log_line(log, BD_LOG_NOTICE, __VA_ARGS__)
#define log_debug(log, ...) log_line(log, BD_LOG_DEBUG, __VA_ARGS__)
