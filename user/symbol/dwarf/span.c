/* An index of address ranges that may overlap, each with a value. */
#include "symbol/dwarf/unit.h"

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->item, a->item);
}

void spans_sort(span_index *spans)
{
	uint64_t reach = 0;

	vec_sort(spans, compare_spans);
	vec_for_each(span, spans)
		span->reach = reach = MAX(reach, span->end);
}

const struct span *spans_find(const span_index *spans, struct budget *budget, uint64_t address)
{
	for (size_t at = vec_count_up_to(spans, start, address);
	     at-- && address < spans->items[at].reach && budget_step(budget);) {
		if (address < spans->items[at].end)
			return &spans->items[at];
	}
	return NULL;
}
