/*
 * The working memory of V8's walk, and how it reads objects.
 *
 * The walk is one loop, since old kernels allow too few nested calls for more. Each turn takes a
 * step in the most urgent task that is under way: see v8_step() in walk.h.
 */
#pragma once

#include "runtimes/v8/layout.h"
#include "runtimes/walk.h"

#define V8_TYPES_CACHED 16
#define V8_HEADERS_CACHED 4096
#define V8_STRINGS_PENDING 32
#define V8_NO_TYPE 0xffff
/* The bits above these may hold the signature of a return address. */
#define V8_ADDRESS_MASK ((1ULL << 48) - 1)
/* The words of a frame that are read, up to its return address. */
#define V8_FRAME_WORDS 10

/* What makes a function's description. The arrays may be 0. */
struct v8_subject {
	__u64 shared, script, key;
	__u64 bytecode, positions, offsets;
};

struct __attribute__((may_alias)) v8_walk {
	/* This part is cleared for each walk. */
	struct {
		__u64 stage; /* an enum v8_stage */
		__u64 fp, pc;
		__u64 low, older_low; /* where the frame begins, and where the last one did */
		__u64 top;
		__u64 scan, word, words_end;
		__u8 pc_was_saved; /* it is a return address from a frame record */
		__u8 is_in_script; /* the chain has come to JavaScript */
		__u8 was_scanned;  /* and it began at a frame that a scan found */
		__u8 callee_is_typed;
		__u8 is_mute; /* a description could not be sent */

		/* The code at an address. */
		__u64 address, header, first_header;
		__u64 foreign_page;
		__u64 found; /* V8_FOUND_ bits, for this frame */
		__u64 baseline_bytecode, baseline_offsets, baseline_offset;

		/* The descriptions that are under way. */
		__u64 table, piece, tables_left, tables_key;
		__u64 string_count, name_count, text_size, text_left, slice_start, slice_length;
		__u64 function_key, code_key, literals, next_inlined;

		__u64 last_script, last_script_field, last_script_id;
		struct v8_known_type {
			__u64 map, type;
		} types[V8_TYPES_CACHED];
	} now;

	__u64 slots[V8_FRAME_WORDS];
	struct v8_subject subject; /* of the frame */
	struct v8_subject inlined;
	struct remote_bytes tables[V8_TABLES];
	__u64 strings[V8_STRINGS_PENDING];
	struct v8_function function;
	struct v8_code code;
	/* Guesses, which outlive a walk: where in its page the code around an address begins. */
	__u16 headers[V8_HEADERS_CACHED];
};
_Static_assert(sizeof(struct v8_walk) <= sizeof(((struct interpreter_walk *)0)->room), "it fits");

static __always_inline struct v8_walk *v8_walk_of(struct interpreter_walk *walk)
{
	return (struct v8_walk *)walk->room;
}

static __always_inline const struct v8_layout *v8_layout(struct interpreter_walk *walk)
{
	return v8_of(&walk->interpreter);
}

/* Reads an object's first bytes into `walk->words`. */
static __always_inline bool v8_read(struct interpreter_walk *walk, __u64 object, __u64 size)
{
	return v8_is_object(object) &&
	       read_target(walk, walk->words, at_most(size, INTERPRETED_TEXT_MAX), object - 1);
}

/* These two pick a field from what has been read. */
static __always_inline __u64 v8_word(struct interpreter_walk *walk, __u64 offset)
{
	return walk->words[at_most(offset, INTERPRETED_TEXT_MAX) / WORD_BYTES];
}

static __always_inline __u32 v8_half(struct interpreter_walk *walk, __u64 offset)
{
	return v8_word(walk, offset) >> offset % WORD_BYTES * 8;
}

static __always_inline __u64 v8_field(struct interpreter_walk *walk, __u64 object, __u64 offset)
{
	return read_word(walk, object - 1 + offset);
}

/* The type of an object whose first word is `map`, or V8_NO_TYPE. */
VERIFIED_ALONE int v8_type(struct interpreter_walk *walk, __u64 map)
{
	if (!walk)
		return V8_NO_TYPE;

	struct v8_known_type *known = &v8_walk_of(walk)->now.types[at_most(
		map / WORD_BYTES % V8_TYPES_CACHED, V8_TYPES_CACHED - 1)];
	__u64 present = map;
	__u16 type;

	if (map && known->map == map)
		return (__u16)known->type;
	/* The collector has copied the object, and left the copy's address here. */
	if (!v8_is_object(map))
		present = read_word(walk, map);
	if (!v8_is_object(present) ||
	    !read_target(walk, &type, sizeof(type), present - 1 + V8_MAP_TYPE))
		return V8_NO_TYPE;
	known->map = map;
	known->type = type;
	return type;
}

/* As v8_read(), and returns the object's type. */
static __always_inline int v8_read_typed(struct interpreter_walk *walk, __u64 object, __u64 size)
{
	return v8_read(walk, object, size) ? v8_type(walk, walk->words[0]) : V8_NO_TYPE;
}

/* A frame's word at that offset from its frame pointer. */
#define v8_slot(v8, offset) ((v8)->slots[V8_FRAME_WORDS - 2 + (offset) / (int)WORD_BYTES])

static __always_inline void v8_report(struct interpreter_walk *walk, enum v8_fact fact, __u64 key,
				      __s64 position)
{
	if (walk->stack.depth >= INTERPRETED_DEPTH_MAX) {
		walk->stack.flags |= INTERPRETED_CUT;
		return;
	}
	*frame_at(walk, walk->stack.depth++) = (struct interpreted_frame){
		.function = key,
		.anchor = (v8_walk_of(walk)->now.fp & ~V8_FACT_MASK) | fact,
		.position = position,
	};
}
