#include "command/common/message.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "command/common/commands.h"

#define LINE_BYTES 2048

struct line {
	char text[LINE_BYTES];
};

__attribute__((format(printf, 1, 0))) static struct line clean_line(const char *format,
								    va_list arguments)
{
	struct line raw, clean;

	vsnprintf(raw.text, sizeof(raw.text), format, arguments);
	text_clean(clean.text, sizeof(clean.text), raw.text, strlen(raw.text));
	return clean;
}

/* The clean text of a variadic function's message. */
#define LINE_FROM(format)                                                                          \
	({                                                                                         \
		va_list arguments_;                                                                \
		va_start(arguments_, format);                                                      \
		struct line line_ = clean_line(format, arguments_);                                \
		va_end(arguments_);                                                                \
		line_;                                                                             \
	})

static void print_line(const char *kind, struct line line)
{
	status_line_erase();
	fprintf(stderr, "backdraft: %s%s\n", kind, line.text);
}

void print_error(const char *format, ...)
{
	print_line("", LINE_FROM(format));
}

void print_warning(const char *format, ...)
{
	print_line("warning: ", LINE_FROM(format));
}

void print_notice(const char *format, ...)
{
	print_line("note: ", LINE_FROM(format));
}

int failure(const struct bd_error *error)
{
	print_error("%s", error->message);
	return STATUS_FAILED;
}

int usage_error(const char *command, const char *format, ...)
{
	struct line line = LINE_FROM(format);

	print_error("%s (see `backdraft %s%s--help`)", line.text, command ? command : "",
		    command ? " " : "");
	return STATUS_USAGE;
}

void print_log(void *context __attribute__((unused)), enum bd_log_level level, const char *message)
{
	if (level == BD_LOG_WARNING)
		print_warning("%s", message);
	else if (level == BD_LOG_NOTICE)
		print_notice("%s", message);
	else if (getenv("BACKDRAFT_DEBUG"))
		print_error("debug: %s", message);
}

void status_line_show(const char *format, ...)
{
	status_line_draw(LINE_FROM(format).text);
}
