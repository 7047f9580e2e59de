#include "command/common/message.h"

#define LINE_BYTES 2048

void print_message(const char *prefix, const char *format, ...)
{
	char line[LINE_BYTES];

	FORMAT_CLEAN(line, format);
	status_line_erase();
	fprintf(stderr, "backdraft: %s%s\n", prefix, line);
}

int failure(const struct bd_error *error)
{
	print_error("%s", error->message);
	return STATUS_FAILED;
}

int failure_no_memory(void)
{
	print_error("out of memory");
	return STATUS_FAILED;
}

int usage_error(const char *command, const char *format, ...)
{
	char line[LINE_BYTES];

	FORMAT_CLEAN(line, format);
	print_error("%s (see `backdraft %s%s--help`)", line, command ? command : "",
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
		print_message("debug: ", "%s", message);
}
