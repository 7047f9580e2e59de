#include "unwind/frame.h"

#include "base/util.h"

/* An address this far above the stack pointer is no part of the same stack. */
#define FRAME_SIZE_MAX GIB

/* Tells why the copy of the stack lacks an address. */
static enum bd_cut cause_of_absence(const struct unwind_walk *walk, const struct stack_copy *stack,
				    uint64_t address)
{
	bool sp_was_copied = false;

	if (address - (walk->sp - RED_ZONE) > FRAME_SIZE_MAX)
		return BD_CUT_BAD_UNWIND_INFO;
	for (size_t i = 0; i < stack->count; i++) {
		const struct stack_segment *segment = &stack->segments[i];

		/* Something further up the same stack was copied, so this is a gap. */
		if (segment->address > address && segment->address - address < 8 * MIB)
			return BD_CUT_UNREADABLE;
		sp_was_copied |= walk->sp - segment->address < segment->size;
	}
	if (stack->limited)
		return BD_CUT_STACK_LIMIT;
	return sp_was_copied ? BD_CUT_BAD_UNWIND_INFO : BD_CUT_UNREADABLE;
}

bool frame_read(struct unwind_walk *walk, const struct stack_copy *stack, uint64_t address,
		size_t size, uint64_t *value)
{
	for (size_t i = 0; i < stack->count; i++) {
		const struct stack_segment *segment = &stack->segments[i];
		uint64_t at = address - segment->address;

		if (at >= segment->size || segment->size - at < size)
			continue;
		*value = 0;
		memcpy(value, segment->bytes + at, size);
		walk->segment = i;
		return true;
	}
	return walk_end(walk, cause_of_absence(walk, stack, address));
}
