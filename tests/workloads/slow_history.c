/* A library to preload: writes to a history wait for as long as the file $STALL exists. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int fd, const void *bytes, size_t size)
{
	const char *stall = getenv("STALL");
	char link[32], path[4096] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (stall && readlink(link, path, sizeof(path) - 1) > 0 &&
	    strstr(path, "/state/history/")) {
		while (access(stall, F_OK) == 0)
			usleep(20000);
	}
	return syscall(SYS_write, fd, bytes, size);
}
