/* Recognizes container ids, pod uids and machine names in a cgroup's path. It reads no file. */
#pragma once

#include <string.h>
#include <sys/types.h>

#include "container/names.h"

#define CONTAINER_ID_DIGITS 64
/* As many as `docker ps` shows. */
#define CONTAINER_SHORT_ID_DIGITS 12

static inline size_t leading_hex_digits(const char *text)
{
	return strspn(text, "0123456789abcdef");
}

/* The kind of id that Docker, podman and the CRI runtimes draw at random. */
static inline bool is_generated_id(const char *text)
{
	return leading_hex_digits(text) == CONTAINER_ID_DIGITS && !text[CONTAINER_ID_DIGITS];
}

/* The unprivileged user who may have chosen the path's last components, or 0. */
uid_t cgroup_path_delegate(const char *cgroup_path);

/* Sets a field of struct container_labels, unless it is set already. `text` may be NULL. */
#define label_fill(field, text) label_fill_sized(field, sizeof(field), text)
void label_fill_sized(char *field, size_t capacity, const char *text);
