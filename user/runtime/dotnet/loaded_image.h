/*
 * Finds precompiled code by the runtime's own tables. This is for the code that its file alone does
 * not name: composite images, bundled assemblies, and generics that another assembly defines.
 */
#pragma once

#include "runtime/dotnet/block.h"
#include "runtime/dotnet/sections.h"

/* NULL if nothing lies there. */
struct code_block *loaded_image_block_at(const struct clr *clr, const struct range_section *section,
					 uint64_t address);
