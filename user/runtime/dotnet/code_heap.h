/* Finds the methods and the stubs in one of the JIT compiler's heaps, by its nibble map. */
#pragma once

#include "runtime/dotnet/block.h"
#include "runtime/dotnet/sections.h"

/* NULL if nothing lies there. Only an address at which a thread was interrupted can be a stub's. */
struct code_block *code_heap_block_at(const struct clr *clr, const struct range_section *heap,
				      uint64_t address, enum pc_kind kind);
/* Where the used part of the heap ends. */
uint64_t code_heap_end(const struct clr *clr, const struct range_section *heap);
/* The start of the first block at `from` or after it, or 0. */
uint64_t code_heap_next(const struct clr *clr, const struct range_section *heap, uint64_t from);
struct code_block *code_heap_block(const struct clr *clr, const struct range_section *heap,
				   uint64_t start);
