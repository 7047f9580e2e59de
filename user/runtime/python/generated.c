#include "runtime/python/generated.h"

#include "profile/language.h"
#include "runtime/frame_pointer.h"
#include "runtime/frames.h"
#include "runtime/python/layout.h"
#include "unwind/frame.h"
#include "unwind/rule.h"

#define WORD sizeof(uint64_t)
/* Trampolines are made in arenas of this size. */
#define ARENA_BYTES (64 * KIB)
/* The JIT's code has small frames, of sizes that nothing records. */
#define JIT_FRAME_BYTES_MAX KIB
/*
 * Up to 3.14 the interpreter enters that code through a shim, which is generated at the start of a
 * page. Its frame has one size if it saves the frame pointer, and another if it does not.
 */
#define SHIM_CODE_BYTES_MAX 128
#define SHIM_PAGE_BYTES (4 * KIB)
#define SHIM_FRAME_BYTES 48
#define SHIM_FRAME_BYTES_WITH_FP 64
/* _PyJIT_Entry, an instruction of the tail-calling interpreter, and the loop. */
#define FRAMES_TO_LOOP_MAX 3

/* One of CPython's generated frames. */
struct own_frame {
	const char *name; /* NULL if it is none */
	struct unwind_walk caller;
};

struct search {
	const struct runtime_step *step;
	const struct interpreter *interpreter;
	const struct bd_profile *profile;
};

static bool is_interpreter(const struct search *search, uint64_t address)
{
	const struct interpreter *interpreter = search->interpreter;

	return address - interpreter->base - interpreter->code < interpreter->code_size;
}

/* Whether the frame from `sp` to `end` is a call of the loop, even in a part that was split off. */
static bool runs_loop(const struct search *search, uint64_t address, uint64_t sp, uint64_t end)
{
	const struct interpreted_stack *stack = search->step->sample->sample.interpreted;
	const struct interpreter *interpreter = search->interpreter;

	if (address - interpreter->base - interpreter->loop < interpreter->loop_size)
		return true;
	for (size_t i = 0; stack && i < stack->depth; i++) {
		uint64_t anchor = ((const struct interpreted_frame *)(stack + 1))[i].anchor;

		if (anchor >= sp)
			return anchor < end;
	}
	return false;
}

/* Returns whether `address` follows a call in the interpreter that has `flags`, or an errno. */
static int follows_call(const struct search *search, uint64_t address, uint8_t flags)
{
	const struct unwind_rule *rule;

	if (!is_interpreter(search, address))
		return false;
	return search->step->native_rule(search->step, address, &rule)
		       ?: rule && (rule->flags & (flags | RULE_NO_CALLER)) == flags;
}

/* Returns to the address at `slot`. The frame pointer is kept, or restored from `fp_slot`. */
static bool return_to(const struct runtime_step *step, uint64_t slot, uint64_t fp_slot,
		      struct unwind_walk *caller)
{
	const struct unwind_rule rule = {
		.kind = RULE_COMMON,
		.flags = RULE_GENERATED,
		.cfa_offset = (int32_t)(slot + WORD - step->walk->sp),
		.return_at = -(int32_t)WORD,
		.saved_at[FP_SLOT] = (int16_t)(fp_slot ? fp_slot - slot - WORD : 0),
		.saved = fp_slot ? REGISTER_BIT(REGISTER_FP) : 0,
		.kept = REGISTER_BIT(REGISTER_FP),
	};

	*caller = *step->walk;
	return unwind_step(caller, &rule, &step->sample->sample.stack);
}

/* 0 if it is not known. */
static uint64_t frame_pointer(const struct runtime_step *step)
{
	struct unwind_walk walk = *step->walk;
	uint64_t fp;

	return frame_register(&walk, &step->sample->sample.stack, REGISTER_FP, &fp) ? fp : 0;
}

/* Whether the interrupted instructions are the rest of a trampoline, in either of its forms. */
static bool is_in_trampoline(const struct runtime_step *step)
{
	static const char *const forms[] = {
		"\xf3\x0f\x1e\xfa\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3",
		"\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\xff\xd1\x5d\xc3",
	};
	const struct stack_segment *code = &step->sample->sample.stack.code;

	for (size_t i = 0; code->address == step->walk->pc && i < ARRAY_SIZE(forms); i++) {
		for (const char *rest = forms[i]; *rest; rest++) {
			if (code->size >= strlen(rest) &&
			    memcmp(code->bytes, rest, strlen(rest)) == 0)
				return true;
		}
	}
	return false;
}

static bool may_be_trampoline(const struct search *search)
{
	const struct runtime_step *step = search->step;
	const struct mapping *mapping = step_mapping_at(step, step->walk->pc + 1);

	if (!mapping || (mapping->end - mapping->start) % ARENA_BYTES)
		return false;
	if (step->walk->pc_kind == PC_INTERRUPTED)
		return is_in_trampoline(step);
	if (step->callee)
		return runs_loop(search, step->callee->address, step->callee->sp, step->walk->sp);

	/* Without Python frames, no anchor tells the loop's split parts from other functions. */
	const struct profile_frame *callee = &search->profile->frames.items[step->callee_frame];
	const struct mapping *file = step_mapping_at(step, search->interpreter->base + 1);

	return callee->kind == FRAME_NATIVE && file && file->binary &&
	       strcmp(file->binary->path, profile_module_path(search->profile, callee->module)) ==
		       0;
}

/* A trampoline pushes one word, which may be the frame pointer, and calls the loop. */
static int find_trampoline(const struct search *search, struct own_frame *frame)
{
	const struct runtime_step *step = search->step;
	uint64_t sp = step->walk->sp, slot = sp | WORD;

	if (!may_be_trampoline(search))
		return 0;

	/* The call may be a direct one, of a function that has then jumped here. */
	int status = follows_call(search, step_word_at(step, slot), 0);

	if (status > 0 && return_to(step, slot, frame_pointer(step) == sp ? sp : 0, &frame->caller))
		frame->name = "[trampoline]";
	return MIN(status, 0);
}

/* Returns whether a walk from here passes a call of the loop at once and goes on, or an errno. */
static int leads_to_loop(const struct search *search, struct unwind_walk walk)
{
	const struct runtime_step *step = search->step;
	bool has_passed = false;

	for (int frames = 0; frames <= FRAMES_TO_LOOP_MAX; frames++) {
		uint64_t pc = walk.pc, sp = walk.sp;
		const struct unwind_rule *rule;
		int status = step->native_rule(step, pc, &rule);

		if (status || !rule || (rule->flags & RULE_NO_CALLER))
			return status;
		if (has_passed)
			return true;
		if (!is_interpreter(search, pc) ||
		    !unwind_step(&walk, rule, &step->sample->sample.stack))
			return false;
		has_passed = runs_loop(search, pc - 1, sp, walk.sp);
	}
	return false;
}

static int try_jit_return(const struct search *search, uint64_t slot, uint64_t fp_slot,
			  struct own_frame *frame)
{
	int status = return_to(search->step, slot, fp_slot, &frame->caller)
			     ? leads_to_loop(search, frame->caller)
			     : 0;

	if (status > 0)
		frame->name = "[compiled code]";
	return MIN(status, 0);
}

static bool is_in_shim(const struct runtime_step *step, uint64_t address)
{
	const struct mapping *mapping = step_mapping_at(step, address + 1);

	return mapping && !mapping->binary && address % SHIM_PAGE_BYTES < SHIM_CODE_BYTES_MAX;
}

/* Whether the frame of `size` bytes that ends with `slot` is a shim's that has made its call. */
static bool has_shim_frame(const struct runtime_step *step, uint64_t slot, uint64_t size)
{
	return slot - step->walk->sp >= size && is_in_shim(step, step_word_at(step, slot - size));
}

/*
 * Tries the word at `slot` as the address to which a shim returns. Other code may lie at the start
 * of a page too, so one form that seems to fit does not rule out the others.
 */
static int try_shim(const struct search *search, uint64_t slot, struct own_frame *frame)
{
	const struct runtime_step *step = search->step;
	int status = follows_call(search, step_word_at(step, slot), RULE_CALLS_POINTER);
	uint64_t fp_slots[5];
	size_t count = 0;

	if (status <= 0)
		return status;
	if (search->interpreter->version > PYTHON_VERSION(3, 13) &&
	    has_shim_frame(step, slot, SHIM_FRAME_BYTES)) {
		fp_slots[count++] = 0;
		/* Code that needs the register saves it first. */
		fp_slots[count++] = slot - SHIM_FRAME_BYTES - WORD;
	}
	if (has_shim_frame(step, slot, SHIM_FRAME_BYTES_WITH_FP))
		fp_slots[count++] = slot - WORD;
	if (slot - step->walk->sp < SHIM_FRAME_BYTES_WITH_FP && is_in_shim(step, step->walk->pc)) {
		fp_slots[count++] = 0;
		fp_slots[count++] = slot - WORD;
	}
	status = 0;
	for (size_t i = 0; i < count && !status && !frame->name; i++)
		status = try_jit_return(search, slot, fp_slots[i], frame);
	return status;
}

/* From 3.15 the shim is _PyJIT_Entry, in the file, and the code leaves the frame pointer alone. */
static int find_compiled(const struct search *search, struct own_frame *frame)
{
	const struct python_interpreter *python = python_of(search->interpreter);
	const struct runtime_step *step = search->step;
	uint64_t entry = search->interpreter->base + python->jit_entry;
	int status = 0;

	for (uint64_t at = 0; !status && !frame->name && at < JIT_FRAME_BYTES_MAX; at += WORD) {
		uint64_t slot = step->walk->sp + at;

		if (!python->jit_entry_size)
			status = try_shim(search, slot, frame);
		else if (step_word_at(step, slot) - entry < python->jit_entry_size &&
			 frame_pointer(step) - slot <= SHIM_FRAME_BYTES_WITH_FP)
			status = try_jit_return(search, slot, 0, frame);
	}
	return status;
}

/* Returns an enum step_result or a negative errno. */
static int find_own_frame(const struct runtime_process *process, const struct runtime_step *step,
			  struct own_frame *frame)
{
	const struct search search = {step, process->interpreter, *process->host->profile};
	uint32_t version = search.interpreter ? search.interpreter->version : 0;
	int status = 0;

	frame->name = NULL;
	if (MACHINE_ELF != EM_X86_64)
		return STEP_NOT_MINE;
	if (version >= PYTHON_VERSION(3, 12))
		status = find_trampoline(&search, frame);
	if (version >= PYTHON_VERSION(3, 13) && !status && !frame->name)
		status = find_compiled(&search, frame);
	return status ?: frame->name ? STEP_DONE : STEP_NOT_MINE;
}

/* Without Python frames, the names that the perf map gives to trampolines are the best there is. */
int python_name_frame(struct runtime_process *process, struct runtime_step *step)
{
	struct own_frame frame;
	int status = step->sample->sample.interpreted ? find_own_frame(process, step, &frame)
						      : STEP_NOT_MINE;

	if (status != STEP_DONE)
		return status;
	status = runtime_frame(*process->host->profile, MODULE_PYTHON,
			       &(struct source_line){frame.name, frame.name, "", 0}, 1);
	step->frame = MAX(status, 0);
	step->is_interpreter = true;
	return MIN(status, STEP_DONE);
}

int python_unwind_frame(struct runtime_process *process, struct runtime_step *step)
{
	struct own_frame frame;
	int status = find_own_frame(process, step, &frame);

	if (status == STEP_DONE) {
		*step->walk = frame.caller;
		step->moved = true;
	}
	return status;
}
