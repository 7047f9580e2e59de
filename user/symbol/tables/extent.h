/*
 * Where functions begin and end, by the index of .eh_frame. It survives stripping, so it shows the
 * neighbours that a symbol without a size must not be stretched over.
 */
#pragma once

#include "binary/elf_file.h"

struct extent {
	uint64_t start, end;
};

/* The last function that starts at or before `address`. It may also end before it. */
bool extent_before(struct elf_file *file, uint64_t address, struct extent *extent);
