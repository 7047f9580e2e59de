#include "runtime/weave.h"

struct weaver {
	const struct weave *weave;
	uint32_t *out;
	size_t count;
	size_t next; /* the first interpreted frame that has no place yet */
};

static bool is_interpreter(const struct weave *weave, size_t index)
{
	uint64_t address = weave->places[index].address;

	return address >= weave->stack->code_start && address < weave->stack->code_end;
}

static bool is_loop(const struct weave *weave, size_t index)
{
	uint64_t address = weave->places[index].address;

	return address >= weave->stack->loop_start && address < weave->stack->loop_end;
}

static void place_up_to(struct weaver *weaver, size_t end)
{
	for (; weaver->next < end && weaver->next < weaver->weave->stack->depth; weaver->next++) {
		if (weaver->weave->interpreted[weaver->next] >= 0)
			weaver->out[weaver->count++] = weaver->weave->interpreted[weaver->next];
	}
}

/* Places the runs of frames whose anchors lie in this native frame, or have been passed. */
static void place_anchored(struct weaver *weaver, size_t index)
{
	const struct weave *weave = weaver->weave;
	uint64_t low = weave->places[index].sp;
	uint64_t high = index + 1 < weave->native_count ? weave->places[index + 1].sp : low;

	for (size_t i = weaver->next; i < weave->stack->depth; i++) {
		uint64_t anchor = weave->raw[i].anchor;

		if (!anchor)
			continue;
		if (anchor >= high || (anchor < low && !is_loop(weave, index)))
			return;
		place_up_to(weaver, i + 1);
	}
	/* The last run of a cut stack has lost its anchor. */
	if (weaver->next == 0 ? is_loop(weave, index)
			      : is_loop(weave, index) && weave->raw[weaver->next - 1].anchor < low)
		place_up_to(weaver, weave->stack->depth);
}

/*
 * How many frames belong inside the innermost call of the loop; negative if there are calls with
 * no frame. That call may be just beginning or ending, so whole stacks are matched from the root.
 */
static int64_t surplus_frames(const struct weave *weave)
{
	int64_t surplus = weave->stack->depth;

	if (!weave->native_is_whole || (weave->stack->flags & INTERPRETED_CUT))
		return 0;
	for (size_t i = 0; i < weave->native_count; i++)
		surplus -= is_loop(weave, i);
	return surplus;
}

size_t weave_frames(const struct weave *weave, uint32_t *out)
{
	const struct interpreted_stack *stack = weave->stack;
	struct weaver weaver = {.weave = weave, .out = out};
	bool counted = stack->flags & INTERPRETED_NO_ANCHORS, entered = false;
	int64_t due = counted ? surplus_frames(weave) : 0;
	size_t outermost = weave->native_count;

	for (size_t i = 0; weave->native_is_whole && i < weave->native_count; i++) {
		/* The last is the entry point, which may lie in the interpreter's file as well. */
		if (is_interpreter(weave, i) && i + 1 < weave->native_count)
			outermost = i;
	}
	for (size_t i = 0; i < weave->native_count; i++) {
		if (!is_interpreter(weave, i)) {
			out[weaver.count++] = weave->native[i];
			continue;
		}
		if (!entered && weave->lock_wait >= 0)
			out[weaver.count++] = weave->lock_wait;
		entered = true;
		due += is_loop(weave, i);
		if (i == outermost)
			place_up_to(&weaver, stack->depth);
		else if (!counted)
			place_anchored(&weaver, i);
		else if (due > 0)
			place_up_to(&weaver, due);
		/* What lies further out would seem to be the caller of the last frame. */
		if ((stack->flags & INTERPRETED_CUT) && stack->depth && weaver.next == stack->depth)
			break;
		if (weave->keep_interpreter || !stack->depth || i > outermost)
			out[weaver.count++] = weave->native[i];
	}
	if (!entered && weave->lock_wait >= 0)
		out[weaver.count++] = weave->lock_wait;
	place_up_to(&weaver, stack->depth);
	return weaver.count;
}
