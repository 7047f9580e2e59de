/* CoreCLR's RangeSectionMap, which says what each range of managed code is. */
#pragma once

#include "base/vec.h"
#include "runtime/dotnet/clr.h"

enum section_flags {
	SECTION_COLLECTIBLE = 1, /* its code may be freed */
	SECTION_CODE_HEAP = 2,
	SECTION_STUBS = 4, /* one with neither this nor a heap is a precompiled image */
};

struct range_section {
	uint64_t address; /* of the structure */
	uint64_t begin, end;
	uint32_t flags;
};

typedef VEC(struct range_section) section_list;

bool sections_find(const struct clr *clr, uint64_t address, struct range_section *section);
/* Adds those that hold generated code, up to a limit. The caller frees the list. */
void sections_list(const struct clr *clr, section_list *list);
