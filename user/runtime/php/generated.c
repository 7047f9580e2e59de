/*
 * The two kinds of generated code in a PHP process. Neither keeps a frame pointer.
 *
 *  - Opcache's JIT puts its code in shared memory. execute_ex() jumps there, so the code runs in
 *    that function's frame and is unwound by that function's rule.
 *  - PCRE2 compiles regular expressions into private memory, and calls them.
 */
#include "runtime/frame_pointer.h"
#include "runtime/frames.h"
#include "runtime/php/php.h"
#include "unwind/frame.h"
#include "unwind/rule.h"

#define WORD sizeof(uint64_t)
#define REGEX_NAME "[regular expression]"
/* How far the jit_arguments of a match may lie from the start of the frame that holds them. */
#define REGEX_ARGUMENTS_DISTANCE_MAX 256

/*
 * What the JIT's code may have pushed. That is nothing, except while it leaves a trace: first the
 * exit's number, and then all registers, in 256 bytes up to PHP 8.3 and in 272 later.
 */
static const uint16_t pushed_bytes[] = {0, 8, 16, 256, 272};

static bool is_jit_code(const struct runtime_process *process, const struct runtime_step *step)
{
	const struct mapping *mapping =
		step_mapping_at(step, step->walk->pc + (step->walk->pc_kind == PC_INTERRUPTED));

	return process->interpreter && php_of(process->interpreter)->loop_return && mapping &&
	       mapping->is_shared;
}

static bool is_usual_caller(const struct interpreter *interpreter, uint64_t address)
{
	const struct php_interpreter *php = php_of(interpreter);

	for (size_t i = 0; i < ARRAY_SIZE(php->loop_callers); i++) {
		if (php_span_holds(php->loop_callers[i],
				   address - interpreter->base - interpreter->code))
			return true;
	}
	return false;
}

/*
 * Room that has just been pushed holds stale return addresses. So one into a function that is known
 * to call the loop goes before any other, which may be into a part that was split off or inlined.
 */
static int leave_jit_code(const struct interpreter *interpreter, struct runtime_step *step)
{
	const struct unwind_rule *loop_rule, *rule;
	struct unwind_walk found = {0};
	int status = step->native_rule(step, interpreter->base + php_of(interpreter)->loop_return,
				       &loop_rule);

	for (size_t i = 0; !status && loop_rule && i < ARRAY_SIZE(pushed_bytes) &&
			   !is_usual_caller(interpreter, found.pc);
	     i++) {
		struct unwind_walk caller = *step->walk;

		caller.sp += pushed_bytes[i];
		caller.pc_kind = PC_RETURN;
		/* On arm64 the code has a small frame too, but leaves the frame pointer alone. */
		caller.sp_is_low = FRAME_RECORD_FLOATS;
		if (!unwind_step(&caller, loop_rule, &step->sample->sample.stack))
			continue;
		/* The loop is always called through zend_execute_ex, which is a pointer. */
		status = step->native_rule(step, caller.pc, &rule);
		if (!status && rule && (rule->flags & RULE_CALLS_POINTER) &&
		    (!found.pc || is_usual_caller(interpreter, caller.pc)))
			found = caller;
	}
	if (status || !found.pc)
		return status ?: step_cut(step, BD_CUT_NO_UNWIND_INFO);
	*step->walk = found;
	step->moved = true;
	return STEP_DONE;
}

#ifndef BD_ARM64

/* A match's jit_arguments begin with its stack, and then its place in, start and end of a text. */
static bool are_regex_arguments(const struct runtime_step *step, uint64_t address)
{
	uint64_t place = step_word_at(step, address + WORD);
	uint64_t start = step_word_at(step, address + 2 * WORD);
	uint64_t end = step_word_at(step, address + 3 * WORD);

	return address > step->walk->sp && start && start <= place && place <= end &&
	       end - start <= UINT32_MAX;
}

/*
 * A regular expression keeps the address of its arguments in rbp, and they lie in its caller's
 * frame. So its return address is the nearest one beneath them. Until rbp is set, rdi or rbx has
 * the address. Sets `slot` to where the return address is, or to 0.
 */
static int find_regex_return(const struct runtime_step *step, uint64_t *slot)
{
	static const uint8_t holders[] = {RBP, RBX, RDI};
	struct unwind_walk walk = *step->walk;
	const struct unwind_rule *rule;
	uint64_t arguments;

	for (size_t i = 0; i < ARRAY_SIZE(holders); i++) {
		if (!frame_register(&walk, &step->sample->sample.stack, holders[i], &arguments) ||
		    !are_regex_arguments(step, arguments))
			continue;
		for (*slot = arguments - WORD;
		     *slot >= walk.sp && arguments - *slot <= REGEX_ARGUMENTS_DISTANCE_MAX;
		     *slot -= WORD) {
			int status = step->native_rule(step, step_word_at(step, *slot), &rule);

			if (status || (rule && (rule->flags & RULE_CALLS_POINTER)))
				return status;
		}
	}
	*slot = 0;
	return 0;
}

static int leave_regex(struct runtime_step *step, uint64_t slot)
{
	static const uint8_t pushed[] = {RBX, R15, R14, R13, RBP};
	struct unwind_row row = {
		.cfa = {RECOVER_REGISTER, RSP, .offset = (int64_t)(slot + WORD - step->walk->sp)},
		.columns[REGISTER_PC] = {RECOVER_AT_OFFSET, .offset = -(int64_t)WORD},
		.return_column = REGISTER_PC,
	};

	/* In the prologue and the epilogue, only some of them are on the stack. */
	for (size_t i = 0; i < ARRAY_SIZE(pushed) && slot - (i + 1) * WORD >= step->walk->sp; i++)
		row.columns[pushed[i]] = (struct unwind_column){
			RECOVER_AT_OFFSET, .offset = -(int64_t)((i + 2) * WORD)};

	AUTO_FREE struct unwind_rule *rule = rule_from_row(&row);

	if (!rule)
		return -ENOMEM;
	step->moved = unwind_step(step->walk, rule, &step->sample->sample.stack);
	return STEP_DONE;
}

#else

/* Regular expressions are left to the frame pointer. */
static int find_regex_return(const struct runtime_step *step __attribute__((unused)),
			     uint64_t *slot)
{
	*slot = 0;
	return 0;
}

static int leave_regex(struct runtime_step *step, uint64_t slot __attribute__((unused)))
{
	return step_cut(step, BD_CUT_GENERATED);
}

#endif

int php_name_frame(struct runtime_process *process, struct runtime_step *step)
{
	uint64_t slot;

	if (is_jit_code(process, step)) {
		step->is_loop = true;
		return STEP_NOT_MINE;
	}

	int status = find_regex_return(step, &slot);

	if (status || !slot)
		return status ?: STEP_NOT_MINE;
	status = runtime_frame(*process->host->profile, MODULE_PHP,
			       &(struct source_line){REGEX_NAME, REGEX_NAME, "", 0}, 1);
	step->frame = MAX(status, 0);
	return MIN(status, STEP_DONE);
}

int php_unwind_frame(struct runtime_process *process, struct runtime_step *step)
{
	uint64_t slot;

	if (is_jit_code(process, step))
		return leave_jit_code(process->interpreter, step);

	int status = find_regex_return(step, &slot);

	if (status || !slot)
		return status ?: STEP_NOT_MINE;
	return leave_regex(step, slot);
}
