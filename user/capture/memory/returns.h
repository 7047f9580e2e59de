/* Finds the instructions by which a function returns, also from the functions that it jumps to. */
#pragma once

#include "binary/elf_file.h"

/* Fills in at most `capacity` addresses, and returns their count. */
size_t find_returns(struct elf_file *file, uint64_t entry, uint64_t *returns, size_t capacity);
