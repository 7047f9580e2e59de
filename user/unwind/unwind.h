/*
 * The unwinder: a pure function of registers, copied stack bytes and a rule for each address.
 * It reads no file and allocates nothing. A walk can stop for a rule and go on later:
 *
 *	unwind_begin(&walk, &registers);
 *	do
 *		rule = (the rule for walk.pc and walk.pc_kind: see unwind/table.h);
 *	while (unwind_step(&walk, rule, &stack));
 *	(walk.cut says if the stack is whole; walk.unconfirmed, if its last frame must be dropped)
 */
#pragma once

#include "backdraft.h"
#include "unwind/abi.h"

enum pc_kind {
	PC_INTERRUPTED, /* the next instruction to run */
	PC_RETURN,	/* a return address: the call lies just before it */
};

/* A rule says how to get from a frame at one address to its caller. */
struct unwind_rule;

struct unwind_walk {
	uint64_t pc, sp; /* of the current frame */
	enum pc_kind pc_kind;
	enum bd_cut cut; /* once unwind_step() has returned false */
	/*
	 * Nothing has yet confirmed that `pc` is a return address. If a walk ends with this set,
	 * also for want of a rule, its last frame is no caller and must be left out.
	 */
	bool unconfirmed;
	/* What a runtime notes about this walk from one frame to the next. Zeros at first. */
	uint32_t runtime_notes[2];

	/* The rest is the unwinder's own. */
	bool sp_is_low;		/* it came from a frame pointer, and the true one may be higher */
	uint8_t stack_switches; /* steps so far that did not move up the stack */
	uint32_t segment;	/* of the last read */
	uint32_t budget;	/* the DWARF operations that the walk may still run */
	uint64_t known;		/* a bit for each register whose value can be recovered */
	/* Where a callee saved each preserved register. 0 if its value is in `registers`. */
	uint64_t saved_at[PRESERVED_COUNT];
	struct user_registers registers;
	/* For Go. */
	bool left_goroutine;	  /* the walk has passed through the scheduler */
	uint64_t outer_system_sp; /* once it has passed a callback from C */
};

void unwind_begin(struct unwind_walk *walk, const struct user_registers *registers);
/* Moves to the caller. False at the end, which every walk reaches. */
bool unwind_step(struct unwind_walk *walk, const struct unwind_rule *rule,
		 const struct stack_copy *stack);
/*
 * Moves to a caller that a runtime has found by its own rules. `fp` is NULL if it is lost, as all
 * other registers are. False, as at an end, if the walk keeps failing to move up the stack.
 */
bool unwind_move(struct unwind_walk *walk, uint64_t pc, uint64_t sp, const uint64_t *fp);

/* The rule for code of which nothing is known, such as a JIT's. */
extern const struct unwind_rule frame_pointer_rule;
