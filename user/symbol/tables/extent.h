/*
 * Finds where functions begin and end, from .eh_frame_hdr. That index survives stripping, so it
 * keeps a symbol without a size from being stretched over the unnamed functions after it.
 */
#pragma once

#include "binary/elf_file.h"

struct extent {
	uint64_t start, end;
};

/* The last function that starts at or before `address`. It may also end before it. */
bool extent_before(struct elf_file *file, uint64_t address, struct extent *extent);
