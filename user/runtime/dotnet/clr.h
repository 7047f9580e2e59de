/* One reading's view of a process that runs CoreCLR. Everything that it reads may be crafted. */
#pragma once

#include "runtime/dotnet/layout.h"

#define POINTER_BYTES sizeof(uint64_t)

struct clr {
	struct runtime_reader *reader;
	const struct clr_layout *layout;
};

/* These give 0 for what cannot be read. `field` is a member of struct clr_layout. */
#define clr_uint(clr, object, field, size)                                                         \
	runtime_read_uint((clr)->reader, (object) + (clr)->layout->field, size)
#define clr_pointer(clr, object, field) clr_uint(clr, object, field, POINTER_BYTES)
