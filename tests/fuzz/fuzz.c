#include "fuzz/fuzz.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/strings.h"
#include "base/text.h"

static struct fuzz_target *targets;

void fuzz_register(struct fuzz_target *target)
{
	target->next = targets;
	targets = target;
}

const struct fuzz_target *fuzz_target_named(const char *name)
{
	for (const struct fuzz_target *target = targets; target && name; target = target->next) {
		if (strcmp(target->name, name) == 0)
			return target;
	}
	for (const struct fuzz_target *target = targets; target; target = target->next)
		puts(target->name);
	exit(2);
}

void fuzz_fail(const char *file, int line, const char *condition)
{
	dprintf(STDERR_FILENO, "%s:%d: it is not so that %s\n", file, line, condition);
	abort();
}

int fuzz_file(const void *data, size_t size)
{
	static int file = -1;

	if (file < 0)
		file = memfd_create("input", MFD_CLOEXEC);
	MUST(pwrite(file, data, size, 0) == (ssize_t)size);
	MUST(ftruncate(file, (off_t)size) == 0 && lseek(file, 0, SEEK_SET) == 0);
	return dup(file);
}

int fuzz_empty_root(void)
{
	static int root = -1;
	char path[] = "/tmp/backdraft-fuzz-XXXXXX";

	if (root < 0) {
		MUST(mkdtemp(path));
		root = open(path, O_PATH | O_CLOEXEC);
		MUST(root >= 0 && rmdir(path) == 0);
	}
	return root;
}

char *fuzz_text(const void *data, size_t size)
{
	char *text = calloc(size + 1, 1);

	MUST(text);
	return size ? memcpy(text, data, size) : text;
}

struct cursor fuzz_part(struct cursor *in, const char *separator)
{
	size_t left = cursor_left(in);
	const uint8_t *end =
		left ? memmem(in->data + in->at, left, separator, strlen(separator)) : NULL;
	struct cursor part = cursor_slice(in, end ? (size_t)(end - in->data) - in->at : left);

	if (end)
		cursor_take(in, strlen(separator));
	return part;
}

void fuzz_touch(const void *bytes, size_t size)
{
	/* The sanitizer checks a copy as one range, which is far quicker than a loop. */
	static uint8_t sink[4096];

	for (size_t at = 0; at < size; at += sizeof(sink))
		memcpy(sink, (const uint8_t *)bytes + at, MIN(sizeof(sink), size - at));
	__asm__ volatile("" : : "r"(sink) : "memory");
}

void fuzz_touch_text(const char *text)
{
	if (text)
		fuzz_touch(text, strlen(text) + 1);
}

void fuzz_check_clean(const char *text)
{
	char clean[STRING_MAX + 8];
	size_t length = strlen(text);

	MUST(text_clean(clean, sizeof(clean), text, length) == length);
	MUST(strcmp(clean, text) == 0);
}

static void check_line(void *context, enum bd_log_level level, const char *message)
{
	(void)context;
	(void)level;
	fuzz_check_clean(message);
}

const struct logger fuzz_log = {.write = check_line};
