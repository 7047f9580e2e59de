/* Names that are kept compressed, in blocks. A profile needs few of a large binary's names. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct packed_name {
	uint32_t block, offset;
};

struct packed_names;

/* NULL without memory. */
struct packed_names *packed_names_create(void);
void packed_names_destroy(struct packed_names **names);

/* These return 0 or -ENOMEM. A name is cut at MANGLED_MAX bytes. */
int packed_names_add(struct packed_names *names, const char *name, struct packed_name *packed);
int packed_names_finish(struct packed_names *names);

/* After finishing. The text lasts until the next call. */
const char *packed_names_get(struct packed_names *names, struct packed_name packed);
size_t packed_names_memory(const struct packed_names *names);
