#include "cli/terminal.h"

#include <sys/ioctl.h>

#include "base/util.h"

static bool understands_escapes(int fd)
{
	const char *type = getenv("TERM");

	return isatty(fd) && type && *type && strcmp(type, "dumb") != 0;
}

bool terminal_is_ours(int fd)
{
	pid_t foreground = tcgetpgrp(fd);

	return understands_escapes(fd) && (foreground < 0 || foreground == getpgrp());
}

unsigned int terminal_width(int fd)
{
	struct winsize size = {0};

	return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

const struct palette *terminal_palette(int fd)
{
	static const struct palette plain = {"", "", "", "", "", ""};
	static const struct palette coloured = {"\033[1m",  "\033[2m",	"\033[32m",
						"\033[33m", "\033[31m", "\033[0m"};
	const char *refused = getenv("NO_COLOR");

	return understands_escapes(fd) && !(refused && *refused) ? &coloured : &plain;
}
