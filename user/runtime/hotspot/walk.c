#include "runtime/hotspot/walk.h"

#include "base/text.h"
#include "profile/language.h"
#include "runtime/frame_pointer.h"
#include "runtime/frames.h"
#include "runtime/hotspot/spans.h"
#include "unwind/frame.h"

/* An interpreted frame's locals and stack each have fewer than 65,536 slots. */
#define INTERPRETED_BYTES_MAX MIB
/* How far above a return barrier the carrier's frames may begin, while others are being thawed. */
#define THAWED_BYTES_MAX (32 * KIB)

/* The registers of a caller, and where its return address leads. */
struct caller_frame {
	uint64_t pc, sp, fp;
	bool has_fp;
	bool resumes; /* `pc` is the next instruction to run, and follows no call */
};

static bool is_in_code_cache(const struct known_code *code, uint64_t address)
{
	return code_heaps_span(&code->facts.heaps, address);
}

/* Any word may be a return address, and any of those may lie in an interpreted frame. */
static int want_words(struct known_code *code, const struct stack_segment *segment, uint64_t from)
{
	size_t start = from > segment->address ? from - segment->address : 0;

	for (size_t at = start + (-(segment->address + start) % WORD);
	     at < segment->size && segment->size - at >= WORD; at += WORD) {
		uint64_t word, slots[3]; /* the Method, the last sp and the sender's sp */

		memcpy(&word, segment->bytes + at, WORD);
		word = code_address(word);
		if (!is_in_code_cache(code, word - 1))
			continue;
		if (known_code_want_pc(code, word - 1))
			return -ENOMEM;
		if (at < WORD - METHOD_SLOT)
			continue;
		memcpy(slots, segment->bytes + at - WORD + METHOD_SLOT, sizeof(slots));
		/* On arm64, a frame lies in room that its sender has reserved, above that sp. */
		if (slots[2] - (segment->address + at) + INTERPRETED_BYTES_MAX <
			    2 * INTERPRETED_BYTES_MAX &&
		    known_code_want_method(code, slots[0]))
			return -ENOMEM;
	}
	return 0;
}

int java_want_stack(struct known_code *code, const struct runtime_step *step)
{
	const struct stack_copy *stack = &step->sample->sample.stack;
	struct unwind_walk *walk = step->walk;
	const struct known_blob *known = known_blob_at(code, walk->pc);
	uint64_t method;

	if (known_code_want_pc(code, walk->pc - (walk->pc_kind == PC_RETURN)))
		return -ENOMEM;
	/* The interpreter has these in registers while it builds a frame. */
	if (walk->pc_kind == PC_INTERRUPTED && (!known || known->blob.kind == BLOB_INTERPRETER) &&
	    frame_register(walk, stack, machine_conventions(code->facts.release).method, &method) &&
	    method % WORD == 0 && method > UINT32_MAX / 64 && known_code_want_method(code, method))
		return -ENOMEM;
	for (size_t reg = 0; walk->pc_kind == PC_INTERRUPTED && reg < REGISTER_PC; reg++) {
		uint64_t word = code_address(walk->registers.value[reg]) - 1;

		if (is_in_code_cache(code, word) && known_code_want_pc(code, word))
			return -ENOMEM;
	}
	for (size_t i = 0; i < stack->count; i++) {
		if (want_words(code, &stack->segments[i], walk->sp))
			return -ENOMEM;
	}
	return 0;
}

/* `frame` is the value for FRAME_BASE. A failure leaves its cause in the walk. */
static bool evaluate(const struct runtime_step *step, struct place place, uint64_t frame,
		     uint64_t *value)
{
	const struct stack_copy *stack = &step->sample->sample.stack;

	*value = frame;
	if (place.base != FRAME_BASE && !frame_register(step->walk, stack, place.base, value))
		return false;
	*value += place.offset;
	return !place.is_loaded || frame_word(step->walk, stack, *value, value);
}

/* The interpreter's frame pointer, or 0. */
static uint64_t frame_of(const struct runtime_step *step, const struct frame_rule *rule)
{
	uint64_t frame;

	return rule->frame.base != NO_BASE && evaluate(step, rule->frame, 0, &frame) ? frame : 0;
}

static struct known_blob *blob_of(const struct known_code *code, const struct unwind_walk *walk)
{
	return known_blob_at(code, walk->pc - (walk->pc_kind == PC_RETURN));
}

/* A frame that is to be deoptimized returns to a handler, and keeps the address that it had. */
static const struct scope_at *find_return(const struct runtime_step *step, const struct blob *blob,
					  uint64_t pc, uint64_t sp)
{
	if (blob->kind == BLOB_NMETHOD &&
	    (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1]))
		pc = code_address(step_word_at(step, sp + blob->original_pc));
	return blob_return_at(blob, pc);
}

static const struct frame_rule *rule_at(const struct blob *blob, const struct unwind_walk *walk)
{
	/* The interpreter pushes return addresses of its own choice, which follow no call. */
	bool is_after_call = walk->pc_kind == PC_RETURN && blob->kind != BLOB_INTERPRETER;

	return frame_rule_at(&blob->rules, walk->pc - blob->code - is_after_call);
}

/* Finds a frame in the profile, unless `cached` has it. */
static int cached_frame(struct bd_profile *profile, uint32_t *cached,
			const struct source_line *lines, size_t count)
{
	int frame = *cached ? (int)*cached : runtime_frame(profile, MODULE_JAVA, lines, count);

	*cached = MAX(frame, 0);
	return frame;
}

static int stub_frame(struct bd_profile *profile, uint32_t *cached, const char *name)
{
	return cached_frame(profile, cached, &(struct source_line){.name = name, .file = ""}, 1);
}

static int unnamed_frame(struct bd_profile *profile)
{
	return runtime_frame(profile, MODULE_JAVA, NULL, 0);
}

static int scope_frame(struct bd_profile *profile, struct blob *blob, uint32_t index)
{
	struct scope *scopes = blob->scopes.items;
	struct source_line lines[RUNTIME_LINES_MAX + 1];
	size_t count = 0;

	for (uint32_t at = index;
	     !scopes[index].frame && at != NO_CALLER && count < ARRAY_SIZE(lines);
	     at = scopes[at].caller)
		lines[count++] = (struct source_line){.name = scopes[at].method->name,
						      .file = scopes[at].method->file,
						      .line = scopes[at].line};
	return cached_frame(profile, &scopes[index].frame, lines, count);
}

static int name_compiled(const struct known_code *code, struct bd_profile *profile,
			 const struct runtime_step *step, struct known_blob *known)
{
	const struct unwind_walk *walk = step->walk;
	struct blob *blob = &known->blob;
	bool is_caller = walk->pc_kind == PC_RETURN;
	const struct scope_at *site =
		is_caller ? find_return(step, blob, walk->pc, walk->sp) : NULL;

	if ((is_caller && !site) ||
	    !known_code_held_at(code, &known->life, step->sample->time, site))
		return unnamed_frame(profile);
	if (!is_caller && walk->pc - blob->code - blob->stubs < blob->handlers - blob->stubs)
		return stub_frame(profile, &known->frame, "static call stub");
	return scope_frame(profile, blob,
			   site ? site->scope : span_scope_at(blob, walk->pc - blob->code));
}

/* "StubRoutines (final stubs)" is spelt differently in each release, and so is its content. */
static int name_stub(struct bd_profile *profile, struct known_blob *known)
{
	const char *name = known->blob.name;
	const struct source_line frozen[] = {{.name = "[frozen frames]", .file = ""},
					     {.name = "jdk.internal.vm.Continuation.enterSpecial",
					      .file = "jdk/internal/vm/Continuation.java"}};

	if (known->blob.kind == BLOB_CONTINUATIONS)
		return cached_frame(profile, &known->frame, frozen, ARRAY_SIZE(frozen));
	name = text_starts_with(name, "StubRoutines") ? "StubRoutines" : name;
	return stub_frame(profile, &known->frame, name);
}

/* Returns the bytecode index of a complete frame, or -1 if the frame is not that method's. */
static int64_t find_bci(const struct known_code *code, const struct runtime_step *step,
			const struct java_method *method, uint64_t frame)
{
	const struct jvm_conventions conventions = machine_conventions(code->facts.release);
	uint64_t saved = step_word_at(step, frame + conventions.bcp_slot);
	uint64_t live = step->walk->registers.value[conventions.bcp] - method->bytecodes;

	if (step_word_at(step, frame + conventions.bcp_slot + CACHE_ABOVE_BCP) != method->cache)
		return -1;
	if (!method->bytecode_size)
		return 0;
	/* During a collection, Java 8 puts the index in place of the pointer. */
	saved -= saved < method->bytecode_size && code->facts.release == 8 ? 0 : method->bytecodes;
	if (saved >= method->bytecode_size)
		return -1;
	return step->walk->pc_kind == PC_INTERRUPTED && live < method->bytecode_size ? live : saved;
}

static int name_interpreted(const struct known_code *code, struct bd_profile *profile,
			    const struct runtime_step *step, struct known_blob *interpreter)
{
	const struct frame_rule *rule = rule_at(&interpreter->blob, step->walk);
	uint64_t frame = rule ? frame_of(step, rule) : 0, time = step->sample->time, address;

	/* It has left the method, or has not begun it. */
	if (!rule || !evaluate(step, rule->method, frame, &address))
		return name_stub(profile, interpreter);
	/* Some collectors' barriers make a call in a frame that is still being built. */
	if (step->walk->pc_kind == PC_INTERRUPTED &&
	    step->walk->sp > frame + machine_conventions(code->facts.release).bcp_slot)
		frame = 0;

	struct known_method *known = map_get(&code->methods, address);
	const struct java_method *method = known ? known->method : NULL;
	int64_t bci = known && frame ? find_bci(code, step, method, frame) : 0;

	if (!known && !frame)
		return name_stub(profile, interpreter);
	if (!known || bci < 0 || (*java_notes(step) & NOTE_UNPACKS) ||
	    !known_code_held_at(code, &known->life, time, frame))
		return unnamed_frame(profile);

	size_t lines = method_lines_up_to(method, bci);
	const struct source_line line = {.name = method->name,
					 .file = method->file,
					 .line = lines ? method->lines[lines - 1].line : 0};

	known->ran_at = frame ? MAX(known->ran_at, time) : known->ran_at;
	return cached_frame(profile, &known->frames[lines], &line, 1);
}

static int find_frame(struct known_code *code, struct bd_profile *profile,
		      const struct runtime_step *step)
{
	struct known_blob *known = blob_of(code, step->walk);

	if (step->walk->pc == code->facts.call_stub_return)
		return stub_frame(profile, &code->call_stub_frame, "call_stub");
	if (!known)
		return unnamed_frame(profile);
	if (known->blob.kind == BLOB_NMETHOD)
		return name_compiled(code, profile, step, known);
	if (known->blob.kind == BLOB_INTERPRETER)
		return name_interpreted(code, profile, step, known);
	return known_code_held_at(code, &known->life, step->sample->time, true)
		       ? name_stub(profile, known)
		       : unnamed_frame(profile);
}

int java_name_frame(struct known_code *code, struct bd_profile *profile, struct runtime_step *step)
{
	int frame = find_frame(code, profile, step);

	step->frame = MAX(frame, 0);
	return MIN(frame, STEP_DONE);
}

/* Whether the code that `caller` returns to could have called a frame of `callee`. */
static bool is_caller(const struct known_code *code, const struct runtime_step *step,
		      const struct blob *callee, const struct caller_frame *caller)
{
	const struct known_blob *known = known_blob_at(code, caller->pc - 1);

	if (caller->resumes)
		return known && known->blob.kind == BLOB_NMETHOD;
	if (known)
		return known->blob.kind == BLOB_INTERPRETER ||
		       known->blob.kind == BLOB_CONTINUATIONS ||
		       find_return(step, &known->blob, caller->pc, caller->sp);
	if (is_in_code_cache(code, caller->pc)) {
		step->walk->cut = BD_CUT_UNREADABLE;
		return false;
	}
	/* Java code is entered through a stub. */
	return callee->kind == BLOB_STUB && step_mapping_at(step, caller->pc);
}

static bool apply(const struct known_code *code, const struct runtime_step *step,
		  const struct blob *blob, const struct frame_rule *rule,
		  struct caller_frame *caller)
{
	uint64_t frame = frame_of(step, rule);

	if (!evaluate(step, rule->return_address, frame, &caller->pc))
		return false;
	caller->pc = code_address(caller->pc);
	caller->resumes = rule->return_address.resumes;
	caller->has_fp = evaluate(step, rule->fp, frame, &caller->fp);
	/* On arm64, an interpreted caller's sp may lie below that of its callee. */
	if (!evaluate(step, rule->sp, frame, &caller->sp) || caller->sp < step->walk->sp) {
		const struct known_blob *known = known_blob_at(code, caller->pc - 1);

		/* These two are unwound by their frame pointers. */
		if (caller->pc != code->facts.call_stub_return &&
		    (!known || known->blob.kind != BLOB_INTERPRETER))
			return false;
		caller->sp = step->walk->sp;
	}
	if (frame)
		caller->sp = MAX(caller->sp, frame + 2 * WORD);
	return caller->sp - step->walk->sp < GIB && is_caller(code, step, blob, caller);
}

static const struct java_method *method_returned_to(const struct known_code *code,
						    const struct runtime_step *step,
						    const struct caller_frame *caller)
{
	const struct known_blob *known = known_blob_at(code, caller->pc - 1);

	if (known && known->blob.kind == BLOB_INTERPRETER) {
		const struct known_method *method =
			map_get(&code->methods, step_word_at(step, caller->fp + METHOD_SLOT));

		return method && caller->fp >= caller->sp ? method->method : NULL;
	}

	const struct scope_at *site =
		known && known->blob.kind == BLOB_NMETHOD
			? find_return(step, &known->blob, caller->pc, caller->sp)
			: NULL;

	return site ? known->blob.scopes.items[site->scope].method : NULL;
}

/*
 * The outermost of a virtual thread's thawed frames returns to a barrier. Above it lie some
 * arguments, and then the frame by which the carrier entered the continuation.
 */
static bool find_carrier(const struct known_code *code, const struct runtime_step *step,
			 struct caller_frame *caller)
{
	for (uint64_t above = 2 * WORD; above < THAWED_BYTES_MAX; above += WORD) {
		uint64_t sp = step->walk->sp + above;

		*caller = (struct caller_frame){code_address(step_word_at(step, sp - WORD)), sp,
						step_word_at(step, sp - 2 * WORD), true, false};

		const struct java_method *method = is_in_code_cache(code, caller->pc)
							   ? method_returned_to(code, step, caller)
							   : NULL;

		if (method && strcmp(method->name, "jdk.internal.vm.Continuation.run") == 0)
			return true;
	}
	return false;
}

static bool find_caller(const struct known_code *code, const struct runtime_step *step,
			const struct blob *blob, struct caller_frame *caller)
{
	const struct unwind_walk *walk = step->walk;
	bool is_compiled = blob->kind == BLOB_NMETHOD, has_called = walk->pc_kind == PC_RETURN;
	const struct frame_rule by_size = frame_rule_of_size(REGISTER_SP, blob->frame_bytes);
	const struct scope_at *site =
		is_compiled && has_called ? find_return(step, blob, walk->pc, walk->sp) : NULL;

	if (blob->kind == BLOB_CONTINUATIONS)
		return find_carrier(code, step, caller);
	if (is_compiled && has_called && !site)
		return false;
	if (site && site->is_described)
		return apply(code, step, blob, &by_size, caller);

	const struct frame_rule *rule = rule_at(blob, walk);
	bool is_lost = !rule || rule->return_address.base == NO_BASE;

	if (!is_lost && apply(code, step, blob, rule, caller))
		return true;
	return blob->frame_bytes && (is_compiled ? is_lost : has_called) &&
	       apply(code, step, blob, &by_size, caller);
}

/* Until deoptimization has filled them in, the frames that it makes hold whatever was there. */
static void note_unpacking(const struct known_code *code, const struct runtime_step *step,
			   const struct blob *callee, uint64_t pc)
{
	bool may_unpack = callee->kind == BLOB_UNPACKER || (*java_notes(step) & NOTE_UNPACKS);
	const struct known_blob *known = may_unpack ? known_blob_at(code, pc) : NULL;

	*java_notes(step) &= ~NOTE_UNPACKS;
	if (known && pc >= known->blob.resumes_start && pc < known->blob.resumes_end)
		*java_notes(step) |= NOTE_UNPACKS;
}

int java_unwind_frame(const struct known_code *code, struct runtime_step *step)
{
	struct unwind_walk *walk = step->walk;
	const struct known_blob *known = blob_of(code, walk);
	struct caller_frame caller;

	walk->cut = BD_CUT_NONE;
	if (!known)
		return step_cut(step, BD_CUT_UNREADABLE);
	if (!find_caller(code, step, &known->blob, &caller)) {
		if (known->blob.kind == BLOB_CONTINUATIONS)
			return step_cut(step, BD_CUT_CONTINUATION);
		return step_cut(step,
				walk->cut == BD_CUT_STACK_LIMIT || walk->cut == BD_CUT_UNREADABLE
					? walk->cut
					: BD_CUT_INTERPRETER);
	}
	note_unpacking(code, step, &known->blob, caller.pc);
	step->moved = unwind_move(walk, caller.pc, caller.sp, caller.has_fp ? &caller.fp : NULL);
	if (step->moved && caller.resumes)
		walk->pc_kind = PC_INTERRUPTED;
	walk->unconfirmed = step->moved && !is_in_code_cache(code, caller.pc);
	return STEP_DONE;
}
