/* An index of address ranges that may overlap, each with a value. A zeroed index is empty. */
#pragma once

#include "symbol/dwarf/unit.h"

struct span {
	uint64_t start, end;
	uint64_t reach; /* the greatest end of this span and those before it */
	uint64_t item;
};

typedef VEC(struct span) span_index;

static inline bool spans_add(span_index *spans, struct budget *budget, struct pc_range range,
			     uint64_t item)
{
	return budget_push(budget, spans, (struct span){range.start, range.end, 0, item});
}

/* After adding, and before finding. */
void spans_sort(span_index *spans);
/* The span around `address` that starts last; the lowest item among equals. Or NULL. */
const struct span *spans_find(const span_index *spans, struct budget *budget, uint64_t address);
