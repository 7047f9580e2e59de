/*
 * A process that has changed its root or its mounts may no longer see this library, and the next
 * program's loader would complain of that. So the library first takes itself out of LD_PRELOAD.
 */
#include <string.h>
#include <unistd.h>

#include "preload/preload.h"

#define VARIABLE "LD_PRELOAD="

static struct {
	typeof(execve) *execve, *execvpe;
} next;

/* They are found beforehand, since the child of a vfork must not use the loader. */
__attribute__((constructor)) static void find_exec(void)
{
	next.execve = find_next("execve");
	next.execvpe = find_next("execvpe");
}

static void leave_if_hidden(char *const *environment)
{
	const char *own = (const char *)settings.path;

	if (!next.execve)
		find_exec();
	for (char *const *entry = environment; entry && *entry; entry++) {
		char *at = strncmp(*entry, VARIABLE, strlen(VARIABLE)) ? NULL : strstr(*entry, own);

		if (at && access(own, R_OK) != 0)
			memmove(at, at + strlen(own), strlen(at + strlen(own)) + 1);
	}
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EXPORTED int execve(const char *path, char *const *arguments, char *const *environment)
{
	leave_if_hidden(environment);
	return next.execve(path, arguments, environment);
}

EXPORTED int execvpe(const char *name, char *const *arguments, char *const *environment)
{
	leave_if_hidden(environment);
	return next.execvpe(name, arguments, environment);
}

EXPORTED int execv(const char *path, char *const *arguments)
{
	leave_if_hidden(environ);
	return next.execve(path, arguments, environ);
}

EXPORTED int execvp(const char *name, char *const *arguments)
{
	leave_if_hidden(environ);
	return next.execvpe(name, arguments, environ);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
