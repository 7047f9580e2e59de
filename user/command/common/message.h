/*
 * What the command says on standard error. Each message is one line, made safe for a terminal
 * whatever names went into it.
 */
#pragma once

#include "backdraft.h"
#include "base/util.h"
#include "command/common/status_line.h"

void print_error(const char *format, ...) PRINTF_LIKE(1);
void print_warning(const char *format, ...) PRINTF_LIKE(1);
void print_notice(const char *format, ...) PRINTF_LIKE(1);

/* Prints the error, and returns STATUS_FAILED. */
int failure(const struct bd_error *error);
/* Points to the help of `command`, which may be NULL, and returns STATUS_USAGE. */
int usage_error(const char *command, const char *format, ...) PRINTF_LIKE(2);

/* For the library's `on_log`. Debug lines show only when BACKDRAFT_DEBUG is set. */
bd_log_fn print_log;

/* Replaces the status line, which any message erases. */
void status_line_show(const char *format, ...) PRINTF_LIKE(1);
