#include "fuzz/sandbox.h"

#include <fcntl.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "capture/events/kinds.h"
#include "fuzz/fuzz.h"

/* Declares both the stand-in and the function that it stands in for. */
#define WRAPPED(name) typeof(name) __real_##name, __wrap_##name

WRAPPED(read_file_at);
WRAPPED(read_file_start);
WRAPPED(open_regular_in_root);
WRAPPED(tracepoints_visit);
WRAPPED(open);
WRAPPED(open_at);
WRAPPED(stat);
WRAPPED(getaddrinfo);

static struct cursor contents;
static bool is_open;

void sandbox_open(struct cursor files)
{
	fuzz_empty_root();
	contents = cursor_slice(&files, cursor_left(&files));
	is_open = true;
}

void sandbox_close(void)
{
	is_open = false;
}

static struct cursor next_file(void)
{
	if (!cursor_left(&contents))
		contents.at = 0;
	return fuzz_part(&contents, SANDBOX_SEPARATOR);
}

int __wrap_read_file_at(int directory, const char *path, size_t limit, char **text, size_t *size)
{
	if (!is_open)
		return __real_read_file_at(directory, path, limit, text, size);

	struct cursor file = next_file();

	if (!file.size || file.size > limit)
		return file.size ? -EFBIG : -ENOENT;
	*text = fuzz_text(file.data, file.size);
	if (size)
		*size = file.size;
	return 0;
}

int __wrap_read_file_start(int directory, const char *path, char *text, size_t capacity)
{
	if (!is_open)
		return __real_read_file_start(directory, path, text, capacity);

	struct cursor file = next_file();

	snprintf(text, capacity, "%.*s", (int)file.size, file.size ? (const char *)file.data : "");
	return file.size ? 0 : -ENOENT;
}

int __wrap_open_regular_in_root(int root, const char *path)
{
	if (!is_open)
		return __real_open_regular_in_root(root, path);

	struct cursor file = next_file();

	return file.size ? fuzz_file(file.data, file.size) : -ENOENT;
}

/* As root, the real one may mount tracefs. */
int __wrap_tracepoints_visit(event_visit_fn *visit, void *context, struct bd_error *error)
{
	return is_open ? 0 : __real_tracepoints_visit(visit, context, error);
}

int __wrap_open(const char *path, int flags, ...)
{
	va_list rest;
	mode_t mode = 0;

	va_start(rest, flags);
	if ((flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE)
		mode = va_arg(rest, mode_t);
	va_end(rest);
	return is_open ? dup(fuzz_empty_root()) : __real_open(path, flags, mode);
}

int __wrap_open_at(int directory, const char *path, int flags)
{
	return is_open && directory == AT_FDCWD ? dup(fuzz_empty_root())
						: __real_open_at(directory, path, flags);
}

int __wrap_stat(const char *path, struct stat *status)
{
	if (!is_open)
		return __real_stat(path, status);
	fuzz_touch_text(path);
	*status = (struct stat){.st_dev = SANDBOX_DEVICE, .st_mode = S_IFDIR};
	return 0;
}

int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
		       struct addrinfo **found)
{
	struct addrinfo numeric = hints ? *hints : (struct addrinfo){0};

	numeric.ai_flags |= AI_NUMERICHOST | AI_NUMERICSERV;
	return __real_getaddrinfo(host, service, &numeric, found);
}
