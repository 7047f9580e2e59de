/*
 * OpenTelemetry's process context, which a program publishes in a mapping called OTEL_CTX. A
 * thread's attributes have only numbers for keys, and this has their names.
 */
#pragma once

#include "base/cursor.h"
#include "base/strings.h"
#include "runtime/reader.h"

#define ATTRIBUTE_KEYS_MAX 256

/* A zeroed one is empty. */
struct attribute_keys {
	size_t count;
	string_id names[ATTRIBUTE_KEYS_MAX]; /* by index */
	struct strings strings;
};

/* Returns the address of the process context, or 0. */
uint64_t process_context_find(struct runtime_reader *reader);
/* Fills the empty `keys`. It leaves them empty if the context is broken or is being updated. */
void process_context_read(struct runtime_reader *reader, uint64_t address,
			  struct attribute_keys *keys);
