#include "command/common/terminal.h"

#include <sys/ioctl.h>
#include <termios.h>

#include "base/util.h"

bool terminal_has_escapes(int fd)
{
	const char *type = getenv("TERM");

	return isatty(fd) && type && *type && strcmp(type, "dumb") != 0;
}

bool terminal_is_ours(int fd)
{
	pid_t foreground = tcgetpgrp(fd);

	return isatty(fd) && (foreground < 0 || foreground == getpgrp());
}

bool terminal_is_raw(int fd)
{
	struct termios modes;

	return tcgetattr(fd, &modes) == 0 && !(modes.c_lflag & ICANON);
}

unsigned int terminal_height(int fd)
{
	struct winsize size = {0};

	return ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_row : 0;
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

	return terminal_has_escapes(fd) && !(refused && *refused) ? &coloured : &plain;
}
