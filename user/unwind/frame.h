/* Reads the registers and the stack of a walk's current frame. A failure sets `walk->cut`. */
#pragma once

#include <string.h>

#include "unwind/unwind.h"

/*
 * This makes every walk end, whatever the tables say. A step either moves up the stack past a
 * return address that it has read from the copy, or counts as a switch of stacks, as out of a
 * signal handler.
 */
#define STACK_SWITCHES_MAX 32

static inline bool walk_end(struct unwind_walk *walk, enum bd_cut cut)
{
	walk->cut = cut;
	return false;
}

/* Reads `size` bytes, at most 8, from whichever segment holds them. */
bool frame_read(struct unwind_walk *walk, const struct stack_copy *stack, uint64_t address,
		size_t size, uint64_t *value);

/* The same for a word, quick when it lies in the segment that was read last. */
static inline bool frame_word(struct unwind_walk *walk, const struct stack_copy *stack,
			      uint64_t address, uint64_t *value)
{
	if (walk->segment < stack->count) {
		const struct stack_segment *segment = &stack->segments[walk->segment];
		uint64_t at = address - segment->address;

		if (at < segment->size && segment->size - at >= sizeof(*value)) {
			memcpy(value, segment->bytes + at, sizeof(*value));
			return true;
		}
	}
	return frame_read(walk, stack, address, sizeof(*value), value);
}

/*
 * After an epilogue has popped a register, tables still say that it is saved on the stack. If the
 * copy has no red zone to read it from, the register itself holds the value.
 */
static inline bool frame_was_popped(const struct stack_copy *stack, uint64_t address)
{
	return stack->lacks_red_zone && stack->count &&
	       stack->segments[0].address - address - 1 < PRESERVED_COUNT * sizeof(address);
}

static inline bool frame_register(struct unwind_walk *walk, const struct stack_copy *stack,
				  uint64_t number, uint64_t *value)
{
	int slot;

	if (number == REGISTER_SP || number == REGISTER_PC) {
		*value = number == REGISTER_SP ? walk->sp : walk->pc;
		return true;
	}
	if (number >= REGISTER_COUNT)
		return walk_end(walk, BD_CUT_BAD_UNWIND_INFO);
	if (!(walk->known & REGISTER_BIT(number)))
		return walk_end(walk, BD_CUT_NO_UNWIND_INFO);
	slot = preserved_slot(number);
	if (slot >= 0 && walk->saved_at[slot] && !frame_was_popped(stack, walk->saved_at[slot]))
		return frame_word(walk, stack, walk->saved_at[slot], value);
	*value = walk->registers.value[number];
	return true;
}
