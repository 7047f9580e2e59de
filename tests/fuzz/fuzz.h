/* What the fuzz targets share. See docs/testing.md. */
#pragma once

#include <stdio.h>

#include "base/cursor.h"
#include "base/error.h"

struct fuzz_target {
	const char *name;
	/* Returns how many things it understood, which is above 0 for every seed. */
	size_t (*run)(const uint8_t *data, size_t size);
	bool keeps_layout; /* its input is full of offsets, so most mutations move no bytes */
	struct fuzz_target *next;
};

void fuzz_register(struct fuzz_target *target);
/* Lists the targets and exits, if there is none of that name. */
const struct fuzz_target *fuzz_target_named(const char *name);

/* Defines a target, whose body follows and has `data` and `size`. */
#define FUZZ_TARGET(target, ...)                                                                   \
	static size_t run_##target(const uint8_t *data, size_t size);                              \
	__attribute__((constructor)) static void register_##target(void)                           \
	{                                                                                          \
		static struct fuzz_target entry = {                                                \
			.name = #target, .run = run_##target, __VA_ARGS__};                        \
                                                                                                   \
		fuzz_register(&entry);                                                             \
	}                                                                                          \
	static size_t run_##target(const uint8_t *data, size_t size)

#define MUST(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void fuzz_fail(const char *file, int line, const char *condition);

/* A descriptor, for the caller to close, at the start of a file that holds just these bytes. */
int fuzz_file(const void *data, size_t size);
/* An empty directory, as a root in which a path from the input leads nowhere. */
int fuzz_empty_root(void);
/* A terminated copy with no room to spare, for the caller to free. */
char *fuzz_text(const void *data, size_t size);
/* Steps over the bytes up to `separator` or the end, and over the separator, and returns them. */
struct cursor fuzz_part(struct cursor *in, const char *separator);

/* Reads every byte, so that the sanitizers check it. */
void fuzz_touch(const void *bytes, size_t size);
/* The same for a string, which may be NULL. */
void fuzz_touch_text(const char *text);
/* Fails unless `text` is one line of valid UTF-8 with no control characters. */
void fuzz_check_clean(const char *text);
/* Checks each line so. */
extern const struct logger fuzz_log;
