/*
 * HotSpot keeps no unwind tables, and a frame's size holds only at its calls. So the tables are
 * made here: the code is followed from its entries, with an eye on where the return address, the
 * caller's frame pointer and the caller's stack pointer are. That gives a rule for each
 * instruction.
 */
#pragma once

#include "base/vec.h"
#include "runtime/hotspot/machine.h"

/* As a base, the value that a rule's `frame` gives. */
#define FRAME_BASE 0xfe

/* A register plus an offset, or the word at that address. It is unknown if it has NO_BASE. */
struct place {
	int32_t offset;
	uint8_t base, is_loaded;
	uint16_t resumes; /* for a return address: it has been replaced by where the caller goes on
			   */
};

struct frame_rule {
	struct place return_address, fp, sp; /* of the caller */
	/* In the interpreter: the method that runs, and its frame once that is complete. */
	struct place method, frame;
};

struct rule_row {
	uint32_t offset;
	uint32_t rule; /* its number from 1, or 0 for none */
};

/* A zeroed one is empty. Offsets count from the start of the code. */
struct frame_rules {
	VEC(struct frame_rule) rules;
	VEC(struct rule_row) rows;
};

/* What is known where the code is entered. */
enum entry_kind {
	ENTRY_CALLED,
	ENTRY_IN_FRAME,	      /* the frame has its full size */
	ENTRY_OF_METHOD,      /* the interpreter has been called */
	ENTRY_IN_INTERPRETER, /* the interpreter's frame is complete */
	ENTRY_THROWN,	      /* the return address is in a register */
	ENTRY_UNKNOWN,
};

/* Bits that say what was found at one byte of the code. */
enum code_mark {
	MARK_STARTS = 1,  /* an instruction */
	MARK_RETURNS = 2, /* a call ends before it */
};

struct code_tracer;

/* `code` must outlast the tracer. `frame_bytes` is for ENTRY_IN_FRAME. NULL without memory. */
struct code_tracer *tracer_create(const struct stack_segment *code, uint32_t frame_bytes,
				  bool keeps_fp, const struct jvm_conventions *conventions);
void tracer_destroy(struct code_tracer **tracer);

/* These return 0 or -ENOMEM. What has been reached before keeps its rule. */

/* Follows the code from `entry`, as far as it stays from `start` to `end`. */
int tracer_follow(struct code_tracer *tracer, uint32_t entry, enum entry_kind kind, uint32_t start,
		  uint32_t end);
/* Takes all that has not been reached from `start` to `end` for entries of one kind. */
int tracer_follow_rest(struct code_tracer *tracer, enum entry_kind kind, uint32_t start,
		       uint32_t end);
int tracer_finish(struct code_tracer *tracer, struct frame_rules *rules);
/* An enum code_mark for each byte of the code, and one more for its end. */
const uint8_t *tracer_marks(const struct code_tracer *tracer);

/* NULL if there is none. */
const struct frame_rule *frame_rule_at(const struct frame_rules *rules, uint32_t offset);
/* The rule of a frame that ends this many bytes above the stack pointer, or the frame pointer. */
struct frame_rule frame_rule_of_size(uint8_t base, int32_t bytes);
void frame_rules_deinit(struct frame_rules *rules);
