#include "runtime/interleave.h"

struct placement {
	const struct interleaving *interleaving;
	uint32_t *out;
	size_t count;
	size_t next;		   /* the first interpreted frame that has no place yet */
	uint64_t split_loop_bytes; /* see find_split_loop(); 0 if there is none */
};

bool interleave_is_interpreter(const struct interleaving *interleaving, size_t index)
{
	const struct native_place *place = &interleaving->places[index];

	return place->is_interpreter || place->is_loop ||
	       (place->address >= interleaving->stack->code_start &&
		place->address < interleaving->stack->code_end);
}

bool interleave_is_loop(const struct interleaving *interleaving, size_t index)
{
	const struct native_place *place = &interleaving->places[index];

	return place->is_loop || (place->address >= interleaving->stack->loop_start &&
				  place->address < interleaving->stack->loop_end);
}

static void place_up_to(struct placement *placement, size_t end)
{
	for (; placement->next < end && placement->next < placement->interleaving->stack->depth;
	     placement->next++) {
		if (placement->interleaving->interpreted[placement->next] >= 0)
			placement->out[placement->count++] =
				placement->interleaving->interpreted[placement->next];
	}
}

/* Places the runs of frames whose anchors lie in this native frame, or have been passed. */
static void place_anchored(struct placement *placement, size_t index)
{
	const struct interleaving *interleaving = placement->interleaving;
	uint64_t low = interleaving->places[index].sp;
	uint64_t high =
		index + 1 < interleaving->native_count ? interleaving->places[index + 1].sp : low;

	for (size_t i = placement->next; i < interleaving->stack->depth; i++) {
		uint64_t anchor = interleaving->raw[i].anchor;

		if (!anchor)
			continue;
		if (anchor >= high || (anchor < low && !interleave_is_loop(interleaving, index)))
			return;
		place_up_to(placement, i + 1);
	}
	/* The last run of a cut stack has lost its anchor. */
	if (placement->next == 0 ? interleave_is_loop(interleaving, index)
				 : interleave_is_loop(interleaving, index) &&
					   interleaving->raw[placement->next - 1].anchor < low)
		place_up_to(placement, interleaving->stack->depth);
}

/* 0 for the last one, whose end is not known. */
static uint64_t frame_bytes(const struct interleaving *interleaving, size_t index)
{
	return index + 1 < interleaving->native_count
		       ? interleaving->places[index + 1].sp - interleaving->places[index].sp
		       : 0;
}

static bool runs_loop(const struct placement *placement, size_t index)
{
	const struct interleaving *interleaving = placement->interleaving;

	return interleave_is_loop(interleaving, index) ||
	       (placement->split_loop_bytes && interleave_is_interpreter(interleaving, index) &&
		frame_bytes(interleaving, index) == placement->split_loop_bytes);
}

/*
 * How many frames belong inside the innermost call of the loop; negative if there are calls with
 * no frame. That call may be just beginning or ending, so whole stacks are matched from the root.
 */
static int64_t surplus_frames(const struct placement *placement)
{
	const struct interleaving *interleaving = placement->interleaving;
	int64_t surplus = interleaving->stack->depth;

	if (!interleaving->native_is_whole || (interleaving->stack->flags & INTERPRETED_CUT))
		return 0;
	for (size_t i = 0; i < interleaving->native_count; i++)
		surplus -= runs_loop(placement, i);
	return surplus;
}

/*
 * A compiler may split a rarely used part off the loop. A call that is in that part has a frame of
 * the same size as the others, which counts if it accounts for just the calls that are missing.
 */
static void find_split_loop(struct placement *placement)
{
	const struct interleaving *interleaving = placement->interleaving;

	if (surplus_frames(placement) <= 0)
		return;
	for (size_t i = 0; i < interleaving->native_count; i++) {
		if (interleave_is_loop(interleaving, i))
			placement->split_loop_bytes = frame_bytes(interleaving, i);
	}
	if (surplus_frames(placement) != 0)
		placement->split_loop_bytes = 0;
}

/* The interpreter's outermost native frame; `native_count` if that is not known. */
static size_t find_outermost(const struct interleaving *interleaving)
{
	size_t outermost = interleaving->native_count;

	/* The last is the entry point, which may lie in the interpreter's file as well. */
	for (size_t i = 0; interleaving->native_is_whole && i + 1 < interleaving->native_count;
	     i++) {
		if (interleave_is_interpreter(interleaving, i))
			outermost = i;
	}
	return outermost;
}

/* Whether other code lies among the interpreter's, so that it matters where its frames are put. */
static bool is_interleaved(const struct interleaving *interleaving, size_t outermost)
{
	for (size_t i = 1; i < outermost; i++) {
		if (interleave_is_interpreter(interleaving, i - 1) &&
		    !interleave_is_interpreter(interleaving, i))
			return true;
	}
	return false;
}

size_t interleave_first_outside(const struct interleaving *interleaving)
{
	const struct interpreted_stack *stack = interleaving->stack;
	uint32_t loops = 0;

	if (!stack->depth || (stack->flags & INTERPRETED_CUT))
		return interleaving->native_count;
	for (size_t i = 0; i < interleaving->native_count; i++) {
		uint64_t anchor = interleaving->raw[stack->depth - 1].anchor;

		if (stack->flags & INTERPRETED_NO_ANCHORS
			    ? loops == stack->depth
			    : anchor && anchor < interleaving->places[i].sp)
			return i;
		loops += interleave_is_loop(interleaving, i);
	}
	return interleaving->native_count;
}

size_t interleave_frames(struct interleaving *interleaving, uint32_t *out)
{
	const struct interpreted_stack *stack = interleaving->stack;
	struct placement placement = {.interleaving = interleaving, .out = out};
	bool counted = stack->flags & INTERPRETED_NO_ANCHORS, entered = false;
	size_t outermost = find_outermost(interleaving);
	int64_t due = 0;

	if (counted) {
		find_split_loop(&placement);
		due = surplus_frames(&placement);
	}
	/* Only the innermost call of the loop can be without a frame. */
	interleaving->is_uncertain =
		due < -1 || (due > 0 && is_interleaved(interleaving, outermost));
	for (size_t i = 0; i < interleaving->native_count; i++) {
		if (!interleave_is_interpreter(interleaving, i)) {
			out[placement.count++] = interleaving->native[i];
			continue;
		}
		if (!entered && interleaving->state >= 0)
			out[placement.count++] = interleaving->state;
		entered = true;
		due += runs_loop(&placement, i);
		/* This call of the loop runs frames of which nothing is known. */
		interleaving->is_uncertain |=
			interleave_is_loop(interleaving, i) && placement.next == stack->depth &&
			(stack->depth || (stack->flags & INTERPRETED_NO_THREAD));
		if (!counted)
			place_anchored(&placement, i);
		else if (due > 0)
			place_up_to(&placement, due);
		if (i == outermost) {
			interleaving->is_uncertain |= placement.next < stack->depth;
			place_up_to(&placement, stack->depth);
		}
		/* What lies further out would seem to be the caller of the last frame. */
		if ((stack->flags & INTERPRETED_CUT) && stack->depth &&
		    placement.next == stack->depth)
			break;
		if (interleaving->keep_interpreter || !stack->depth || i > outermost)
			out[placement.count++] = interleaving->native[i];
	}
	if (!entered && interleaving->state >= 0)
		out[placement.count++] = interleaving->state;
	interleaving->is_uncertain |= placement.next < stack->depth;
	place_up_to(&placement, stack->depth);
	return placement.count;
}
