#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

#define LINE_BYTES 2048

void error_format(struct bd_error *error, int code, const char *format, ...)
{
	char line[LINE_BYTES];
	va_list arguments;

	if (!error)
		return;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	error->code = code;
	text_clean(error->message, sizeof(error->message), line, strlen(line));
}

const char *errno_text(int code)
{
	const char *text = strerrordesc_np(-code);

	return text ? text : "Unknown error";
}

void log_line(const struct logger *log, enum bd_log_level level, const char *format, ...)
{
	char line[LINE_BYTES], clean[LINE_BYTES];
	va_list arguments;

	if (!log || !log->write)
		return;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	text_clean(clean, sizeof(clean), line, strlen(line));
	log->write(log->context, level, clean);
}
