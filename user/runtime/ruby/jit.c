#include "runtime/ruby/jit.h"

#include "profile/language.h"
#include "runtime/frame_pointer.h"
#include "runtime/frames.h"
#include "runtimes/ruby/layout.h"
#include "unwind/frame.h"
#include "unwind/rule.h"

#define WORD sizeof(uint64_t)
/* YJIT's entry pushes three registers, and its code saves some more around a call. */
#define ENTRY_BYTES (3 * WORD)
#define PUSHED_BYTES_MAX (24 * WORD)
#define FRAME_BYTES_MAX (4 * KIB)
#define FRAMES_MAX 16384

/* How to leave a frame. */
struct way_out {
	bool is_found;
	uint64_t return_at; /* where its return address is; 0 to follow the frame pointer */
};

static bool is_generated(const struct runtime_step *step, uint64_t address)
{
	const struct mapping *mapping = step_mapping_at(step, address);

	return mapping && !mapping->binary;
}

/* Whether the interpreter called through a pointer just before `address`, or a negative errno. */
static int returns_to_interpreter(const struct interpreter *ruby, const struct runtime_step *step,
				  uint64_t address)
{
	const struct unwind_rule *rule;

	address = code_address(address);
	if (address - 1 - ruby->base - ruby->code >= ruby->code_size)
		return false;
	return step->native_rule(step, address, &rule)
		       ?: rule && (rule->flags & RULE_CALLS_POINTER);
}

/* A tag of vm_exec() begins with Qundef and Qnil: see anchors.c. */
static bool holds_tag(const struct interpreter *ruby, const struct runtime_step *step,
		      uint64_t from, uint64_t to)
{
	const struct ruby_layout *layout = &((const struct ruby_interpreter *)ruby->own)->layout;

	for (uint64_t at = from; at + WORD < to; at += WORD) {
		if (step_word_at(step, at) == layout->undefined &&
		    step_word_at(step, at + WORD) == layout->nil)
			return true;
	}
	return false;
}

/*
 * Whether frame records lead from this frame to the interpreter, or a negative errno. Where YJIT
 * makes none, the frame pointer is still that of vm_exec(), and points beyond its tag.
 */
static int has_frame_record(const struct interpreter *ruby, const struct runtime_step *step)
{
	struct unwind_walk scratch = *step->walk;
	uint64_t sp = scratch.sp, fp;

	if (!frame_register(&scratch, &step->sample->sample.stack, REGISTER_FP, &fp) ||
	    fp - sp > FRAME_BYTES_MAX || holds_tag(ruby, step, sp, fp))
		return false;
	/* The chain has been followed from the callee already. */
	if (step->callee && step->callee->is_interpreter && step->callee->is_generated)
		return true;
	for (int i = 0; i < FRAMES_MAX && fp - sp <= FRAME_BYTES_MAX; i++) {
		uint64_t address = step_word_at(step, fp + WORD);

		if (!is_generated(step, address))
			return returns_to_interpreter(ruby, step, address);
		sp = fp + 2 * WORD;
		fp = step_word_at(step, fp);
	}
	return false;
}

/*
 * On x86-64, all the code that YJIT runs from one entry shares a frame. It only ever pushes, so
 * nothing stale lies under the return address.
 */
static int find_way_out(const struct interpreter *ruby, const struct runtime_step *step,
			struct way_out *way)
{
	uint64_t offset = step->walk->pc_kind == PC_INTERRUPTED ? 0 : ENTRY_BYTES;
	int found = ruby ? has_frame_record(ruby, step) : false;

	*way = (struct way_out){0};
	for (; ruby && !FRAME_RECORD_FLOATS && !found && offset <= PUSHED_BYTES_MAX;
	     offset += WORD) {
		way->return_at = step->walk->sp + offset;
		found = returns_to_interpreter(ruby, step, step_word_at(step, way->return_at));
	}
	way->is_found = found > 0;
	return MIN(found, 0);
}

int ruby_name_generated(struct runtime_process *process, struct runtime_step *step)
{
	static const struct source_line line = {"[Ruby's JIT code]", "[Ruby's JIT code]", "", 0};
	struct way_out way;
	int status;

	/* Without Ruby's own frames, a perf map may have something better. */
	if (!step->sample->sample.interpreted)
		return STEP_NOT_MINE;
	status = find_way_out(process->interpreter, step, &way);
	if (status || !way.is_found)
		return status ?: STEP_NOT_MINE;
	status = runtime_frame(*process->host->profile, MODULE_RUBY, &line, 1);
	if (status < 0)
		return status;
	step->frame = status;
	step->is_interpreter = true;
	return STEP_DONE;
}

int ruby_unwind_generated(struct runtime_process *process, struct runtime_step *step)
{
	struct way_out way;
	int status = find_way_out(process->interpreter, step, &way);

	if (status || !way.is_found)
		return status ?: STEP_NOT_MINE;
	/* This may skip a generated frame that has no record yet, which is not shown anyway. */
	if (!way.return_at) {
		step->moved =
			unwind_step(step->walk, &frame_pointer_rule, &step->sample->sample.stack);
		return STEP_DONE;
	}

	/* Of the caller's registers only the frame pointer is untouched, and no rule needs more. */
	struct unwind_row row = {
		.cfa = {RECOVER_REGISTER, REGISTER_SP,
			.offset = (int64_t)(way.return_at + WORD - step->walk->sp)},
		.return_column = RETURN_COLUMN,
		.flags = RULE_GENERATED,
	};

	for (unsigned int i = 0; i < REGISTER_COUNT; i++) {
		if (preserved_slot(i) >= 0 && i != REGISTER_FP)
			row.columns[i].recovery = RECOVER_UNDEFINED;
	}
	row.columns[RETURN_COLUMN] = (struct unwind_column){RECOVER_AT_OFFSET, .offset = -8};

	AUTO_FREE struct unwind_rule *rule = rule_from_row(&row);

	if (!rule)
		return -ENOMEM;
	step->moved = unwind_step(step->walk, rule, &step->sample->sample.stack);
	return STEP_DONE;
}
