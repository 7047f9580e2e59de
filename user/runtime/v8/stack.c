#include "runtime/v8/stack.h"

#include "runtime/frames.h"
#include "unwind/frame.h"

#define WORD sizeof(uint64_t)
/* The facts about one frame lie among this many, whatever stale ones come with them. */
#define NEARBY_FACTS_MAX 48
#define SEARCHED_WORDS_MAX 256

struct pass {
	struct v8_naming *naming;
	const struct v8_layout *layout;
	struct runtime_stack *stack;
	const struct interpreted_frame *facts, *end; /* those that have not been passed */
};

/* One frame of V8's, as the unwinder has found it. */
struct frame {
	size_t index;
	const struct native_place *place;
	uint64_t fp; /* 0 if its caller was not found by the frame pointer */
};

static uint64_t fp_of(const struct interpreted_frame *fact)
{
	return fact->anchor & ~V8_FACT_MASK;
}

static enum v8_fact kind_of(const struct interpreted_frame *fact)
{
	return fact->anchor & V8_FACT_MASK;
}

#define for_each_nearby(fact, pass)                                                                \
	for (const struct interpreted_frame *(fact) = (pass)->facts;                               \
	     (fact) < (pass)->end && (fact) - (pass)->facts < NEARBY_FACTS_MAX; (fact)++)

static uint64_t word_at(const struct pass *pass, uint64_t address)
{
	struct unwind_walk scratch = {.segment = 0};
	uint64_t word;

	return frame_word(&scratch, &pass->stack->sample->sample.stack, address, &word) ? word : 0;
}

/* 0 if the frame has not pushed that word yet. */
static uint64_t slot_of(const struct pass *pass, const struct frame *frame, int offset)
{
	return frame->fp && frame->fp + offset >= frame->place->sp
		       ? word_at(pass, frame->fp + offset)
		       : 0;
}

/* A place's address is one less than a return address. */
static const struct interpreted_frame *find_code(const struct pass *pass, const struct frame *frame)
{
	for_each_nearby(fact, pass)
	{
		if (kind_of(fact) >= V8_IN_OWN_CODE && fact->position - frame->place->address <= 1)
			return fact;
	}
	return NULL;
}

static const struct interpreted_frame *find_function(const struct pass *pass,
						     const struct frame *frame)
{
	for_each_nearby(fact, pass)
	{
		if (fp_of(fact) > frame->fp)
			break;
		if (fp_of(fact) == frame->fp && kind_of(fact) < V8_IN_OWN_CODE)
			return fact;
	}
	return NULL;
}

static const struct interpreted_frame *find_own_code(const struct pass *pass,
						     const struct frame *frame, uint64_t address)
{
	for_each_nearby(fact, pass)
	{
		if (fact->anchor == (frame->fp | V8_IN_OWN_CODE) &&
		    (uint64_t)fact->position == code_address(address))
			return fact;
	}
	return NULL;
}

/*
 * A builtin with no frame of its own, if the unwinder could not tell, has seemed to be the frame of
 * the code that called it. Its return address is then the first in that code on the stack, or else
 * in the link register.
 */
static const struct interpreted_frame *find_skipped_code(const struct pass *pass,
							 const struct frame *frame)
{
	const struct interpreted_frame *code = NULL;
	bool has_any = false;

	for_each_nearby(fact, pass)
	{
		if (fp_of(fact) > frame->fp)
			break;
		has_any |= fact->anchor == (frame->fp | V8_IN_OWN_CODE);
	}
#ifdef BD_ARM64
	if (has_any && !frame->index)
		code = find_own_code(pass, frame,
				     pass->stack->sample->sample.registers.value[REGISTER_LINK]);
#endif
	for (uint64_t i = 0, at = frame->place->sp;
	     has_any && !code && i < SEARCHED_WORDS_MAX && at < frame->fp; i++, at += WORD)
		code = find_own_code(pass, frame, word_at(pass, at));
	return code;
}

static int add(struct pass *pass, int frame)
{
	if (frame >= 0)
		pass->stack->named[pass->stack->named_count++] = frame;
	return MIN(frame, 0);
}

static int add_unnamed(struct pass *pass, const char *module)
{
	return add(pass, runtime_frame(*pass->naming->host->profile, module, NULL, 0));
}

static int add_labelled(struct pass *pass, const char *label)
{
	const struct source_line line = {label, label, "", 0};

	return add(pass, runtime_frame(*pass->naming->host->profile, MODULE_JAVASCRIPT, &line, 1));
}

static int add_function(struct pass *pass, const struct frame *frame,
			const struct interpreted_frame *function, bool is_builtin)
{
	bool is_baseline = kind_of(function) == V8_BASELINE;
	const struct interpreted_frame *code =
		is_baseline && frame->place->is_generated ? NULL : find_skipped_code(pass, frame);

	if (code)
		return add(pass, v8_code_frame(pass->naming, code->function, code->position - 1));
	return add(pass, v8_function_frame(pass->naming, function,
					   kind_of(function) == V8_OPTIMIZED ||
						   !(is_builtin || is_baseline)));
}

/* Adds at most two frames. */
static int add_frame(struct pass *pass, const struct frame *frame)
{
	const struct native_place *place = frame->place;
	const struct interpreted_frame *code = place->is_generated ? find_code(pass, frame) : NULL;

	if (code && kind_of(code) == V8_IN_REGEXP)
		return add_labelled(pass, "[regexp]");
	if (code && kind_of(code) != V8_IN_OTHER_CODE)
		return add(pass, v8_code_frame(pass->naming, code->function, place->address));

	const struct interpreted_frame *function = find_function(pass, frame);
	bool is_builtin = place->is_embedded || place->is_interpreter || code;
	bool is_last = frame->index + 1 == pass->stack->count;

	if (place->is_embedded && (is_last || pass->naming->host->keep_interpreter))
		add(pass, (int)pass->stack->frames[frame->index]);
	if (function)
		return kind_of(function) == V8_BUILTIN
			       ? 0
			       : add_function(pass, frame, function, is_builtin);

	uint64_t context = slot_of(pass, frame, V8_FRAME_CONTEXT);

	if (context && context == 2ULL * pass->layout->wasm_frame)
		return add_labelled(pass, "[wasm]");
	if (v8_is_object(context) && v8_is_object(slot_of(pass, frame, V8_FRAME_FUNCTION)))
		return add_unnamed(pass, MODULE_JAVASCRIPT);
	return is_builtin && !(is_last && place->is_generated) ? 0 : add_unnamed(pass, MODULE_JIT);
}

int v8_name_stack(struct v8_naming *naming, const struct v8_layout *layout,
		  struct runtime_stack *stack)
{
	const struct interpreted_stack *walked = stack->sample->sample.interpreted;
	const struct interpreted_frame *facts = (const struct interpreted_frame *)(walked + 1);
	struct pass pass = {naming, layout, stack, facts, facts + walked->depth};
	int status = 0;

	for (size_t i = 0; i < stack->count && !status; i++) {
		struct frame frame = {i, .place = &stack->places[i]};

		if (!frame.place->is_generated && !frame.place->is_embedded) {
			add(&pass, (int)stack->frames[i]);
			continue;
		}
		while (pass.facts < pass.end && fp_of(pass.facts) < frame.place->sp)
			pass.facts++;
		if (pass.facts == pass.end && (walked->flags & INTERPRETED_CUT)) {
			stack->is_cut = true;
			break;
		}
		if (i + 1 < stack->count && frame.place[1].sp >= frame.place->sp + 2 * WORD)
			frame.fp = frame.place[1].sp - 2 * WORD;
		status = add_frame(&pass, &frame);
	}
	return status;
}
