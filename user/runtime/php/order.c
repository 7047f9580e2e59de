/*
 * Puts PHP's frames among the native ones. The walk marks each frame that C code has called. These
 * are matched in turn with the native frames of execute_ex() and zend_call_function(), and the
 * frames that follow one share its place.
 */
#include "runtime/php/php.h"

#define ENTRY_MARKS (PHP_ENTERS_LOOP | PHP_CALLED_BY_C)

static const struct php_landmarks *landmarks_of(const struct interleaving *interleaving)
{
	return (const struct php_landmarks *)interleaving->stack->own;
}

static bool lies_in(const struct interleaving *interleaving, size_t index, struct php_span span)
{
	return php_span_holds(span, interleaving->places[index].address -
					    interleaving->stack->code_start);
}

static bool is_loop(const struct interleaving *interleaving, size_t index)
{
	return interleave_is_loop(interleaving, index) ||
	       lies_in(interleaving, index, landmarks_of(interleaving)->cold_loop);
}

static bool has_called(const struct interleaving *interleaving, size_t index, uint64_t marks)
{
	return marks & PHP_ENTERS_LOOP
		       ? is_loop(interleaving, index)
		       : lies_in(interleaving, index, landmarks_of(interleaving)->call_function);
}

/* The first native frame from `index` outwards that passes, or `native_count`. */
static size_t find_outwards(const struct interleaving *interleaving, size_t index,
			    bool (*passes)(const struct interleaving *, size_t))
{
	while (index < interleaving->native_count && !passes(interleaving, index))
		index++;
	return index;
}

/* Turns each chain of `yield from` round, and has its outermost generator begin the call. */
static void order_generators(struct interpreted_frame *raw, size_t depth)
{
	for (size_t first = 1, end; first < depth; first = end + 1) {
		for (end = first; end < depth && (raw[end].anchor & PHP_DELEGATES);)
			end++;
		if (end == first)
			continue;
		for (size_t low = first, high = end - 1; low < high; low++, high--) {
			struct interpreted_frame swapped = raw[low];

			raw[low] = raw[high];
			raw[high] = swapped;
		}
		raw[end - 1].anchor |= raw[first - 1].anchor & ENTRY_MARKS;
		raw[first - 1].anchor &= ~ENTRY_MARKS;
	}
}

/*
 * The JIT's code saves an opline only before it calls what may need it. So where that code runs the
 * innermost frame, its line is unknown, and a frameless function may be long over.
 */
static void doubt_last_opline(struct interleaving *interleaving)
{
	size_t loop = find_outwards(interleaving, 0, is_loop), depth = interleaving->stack->depth;
	struct interpreted_frame *frame = interleaving->raw;

	if (!depth || loop == interleaving->native_count ||
	    !interleaving->places[loop].is_generated)
		return;
	if (frame->anchor & PHP_FRAMELESS) {
		if (loop && !(frame->anchor & PHP_HAS_RESULT))
			return;
		frame->anchor |= PHP_LEFT_OUT;
		if (depth > 1)
			frame++;
	}
	frame->position = 0;
}

void php_revise(struct interleaving *interleaving)
{
	struct interpreted_frame *raw = interleaving->raw;
	size_t depth = interleaving->stack->depth;

	/* Of a chain that was cut, the generators next to the running one may be missing. */
	for (size_t i = depth; (interleaving->stack->flags & INTERPRETED_CUT) && i &&
			       (raw[i - 1].anchor & PHP_DELEGATES);
	     i--)
		raw[i - 1].anchor |= PHP_LEFT_OUT;
	order_generators(raw, depth);
	doubt_last_opline(interleaving);
}

/* PHP has one chain of frames, but its extensions and its host may have threads of their own. */
static bool runs_php(const struct interleaving *interleaving)
{
	size_t count = interleaving->native_count;

	if (!(interleaving->stack->flags & PHP_MAIN_THREAD))
		return find_outwards(interleaving, 0, is_loop) < count;
	return !interleaving->native_is_whole ||
	       find_outwards(interleaving, 0, interleave_is_interpreter) < count;
}

/* The interpreter's outermost native frame, which a fiber's stack begins with. */
static size_t find_outermost(const struct interleaving *interleaving)
{
	size_t count = interleaving->native_count;

	if (!interleaving->native_is_whole)
		return count;
	/* A program's entry point may lie in the interpreter's file, and is shown all the same. */
	for (size_t i = count - (count && !interleaving->sample->stack.is_fibers); i--;) {
		if (interleave_is_interpreter(interleaving, i))
			return i;
	}
	return count;
}

/* From here on, `position` is the index of the native frame at which a frame is put. */

/* The innermost call may be just beginning or ending, so whole stacks are matched from the root. */
static void match_inwards(struct interleaving *interleaving, size_t own, size_t outermost)
{
	size_t innermost = find_outwards(interleaving, 0, interleave_is_interpreter);
	size_t place = outermost, unused = interleaving->native_count;
	bool is_beginning = false;

	for (size_t i = interleaving->stack->depth; i--;) {
		struct interpreted_frame *frame = &interleaving->raw[i];

		if (i < own && (frame->anchor & ENTRY_MARKS)) {
			while (unused && !has_called(interleaving, unused - 1, frame->anchor))
				unused--;
			interleaving->is_uncertain |= is_beginning;
			is_beginning = !unused;
			place = unused ? --unused : innermost;
		}
		frame->position = (int64_t)place;
	}
	/* One call of the loop may have lost its last frame already. */
	interleaving->is_uncertain |=
		find_outwards(interleaving, find_outwards(interleaving, 0, is_loop) + 1, is_loop) <
		unused;
}

/* Returns how many native frames are known to lie within the outermost of PHP's. */
static size_t match_outwards(struct interleaving *interleaving, size_t own)
{
	size_t count = interleaving->native_count, depth = interleaving->stack->depth;
	size_t place = 0, unused = 0;

	for (size_t first = 0, last; first < depth; first = last + 1) {
		for (last = first;
		     last + 1 < depth && !(interleaving->raw[last].anchor & ENTRY_MARKS);)
			last++;

		uint64_t marks = interleaving->raw[last].anchor & ENTRY_MARKS ?: PHP_ENTERS_LOOP;

		while (unused < count && (first >= own || !has_called(interleaving, unused, marks)))
			unused++;
		place = unused < count ? unused++ : count;
		for (size_t i = first; i <= last; i++)
			interleaving->raw[i].position = (int64_t)place;
	}
	return place;
}

/* Compiling and collecting garbage are worth telling from the time of the function itself. */
static bool is_shown(const struct interleaving *interleaving, size_t index)
{
	const struct php_landmarks *landmarks = landmarks_of(interleaving);

	return interleaving->keep_interpreter || !interleave_is_interpreter(interleaving, index) ||
	       lies_in(interleaving, index, landmarks->collect_cycles) ||
	       lies_in(interleaving, index, landmarks->compile_file);
}

size_t php_interleave(struct interleaving *interleaving, uint32_t *out)
{
	const struct interpreted_frame *raw = interleaving->raw;
	size_t depth = interleaving->stack->depth, natives = interleaving->native_count;
	size_t outermost = find_outermost(interleaving), own = 0, count = 0;
	bool is_cut = interleaving->stack->flags & INTERPRETED_CUT;

	if (!depth || !runs_php(interleaving)) {
		for (; count < natives; count++)
			out[count] = interleaving->native[count];
		return count;
	}
	/* These frames are those of the running fiber, or all if there is none. */
	while (own < depth && !(raw[own].anchor & PHP_RESUMES))
		own++;
	if (interleaving->native_is_whole && !is_cut) {
		match_inwards(interleaving, own, outermost);
	} else {
		size_t within = match_outwards(interleaving, own);

		/* What lies further out would seem to be the caller of the last frame. */
		natives = is_cut ? within : natives;
	}
	for (size_t i = 0, next = 0; i <= natives; i++) {
		for (; next < depth && (i == natives || (size_t)raw[next].position <= i); next++) {
			if (interleaving->interpreted[next] >= 0 &&
			    !(raw[next].anchor & PHP_LEFT_OUT))
				out[count++] = interleaving->interpreted[next];
		}
		if (i < natives && (i > outermost || is_shown(interleaving, i)))
			out[count++] = interleaving->native[i];
	}
	return count;
}
