/*
 * Finds the code that V8 has generated at an address. A function's present code need not be the one
 * that a frame runs, so the search goes back from the address to the code's header.
 */
#pragma once

#include "runtimes/v8/describe.h"

#define V8_PAGE_BYTES (256 * 1024ULL)
#define V8_PAGE_METADATA 8
/* All generated code of an isolate lies within this distance. */
#define V8_CODE_RANGE (1ULL << 30)
#ifdef BD_ARM64
#define V8_CODE_ALIGNMENT 32ULL
#else
#define V8_CODE_ALIGNMENT 64ULL
#endif
/* The addresses in a block of this size share a guess at their header. */
#define V8_BLOCK_BYTES 512
#define V8_CODE_BYTES 64
#define V8_CODE_KIND 15
#define V8_STREAM_CODE 8
#define V8_STREAM_RELOCATIONS 16

#define V8_DEOPT_INLINED_COUNT 1
#define V8_DEOPT_BYTES (V8_ARRAY_DATA + 9 * WORD_BYTES)
#define V8_WRAPPER_SHARED 8

enum {
	V8_FOUND_CODE = 1,
	V8_FOUND_BASELINE = 2,
	V8_FOUND_OPTIMIZED = 4,
};

static __always_inline __u16 *v8_guess(struct v8_walk *v8)
{
	return &v8->headers[at_most(v8->now.address / V8_BLOCK_BYTES % V8_HEADERS_CACHED,
				    V8_HEADERS_CACHED - 1)];
}

static __always_inline __u64 v8_element(struct interpreter_walk *walk, __u64 index)
{
	return v8_word(walk, V8_ARRAY_DATA + index * WORD_BYTES);
}

/*
 * Reports the optimized code that has been read, and begins to describe it. Its key changes with
 * each epoch, since its description holds the keys of functions, and those change when they move.
 */
VERIFIED_ALONE int v8_take_optimized(struct interpreter_walk *walk, __u64 start)
{
	if (!walk)
		return 0;

	const struct v8_layout *layout = v8_layout(walk);
	struct v8_walk *v8 = v8_walk_of(walk);
	__u64 positions = v8_word(walk, layout->code_table), shared, inlining, identity, key;
	/* The metadata follows the instructions, and its size follows theirs. */
	__u64 metadata = start + v8_half(walk, layout->code_size);
	__u64 metadata_size = v8_half(walk, layout->code_size + sizeof(__u32));
	bool is_new;

	if (!v8_read(walk, v8_word(walk, layout->code_data), V8_DEOPT_BYTES))
		return 0;
	identity = mix(mix(mix(walk->space, walk->function.cgroup), walk->function.label_cgroup),
		       start);
	identity = mix(identity, v8_element(walk, layout->deopt_id));
	key = mix(identity, walk->function.header.time >> FUNCTION_EPOCH_SHIFT) | 1;
	is_new = !v8->now.is_mute && !v8_is_known(walk, key);
	shared = v8_element(walk, layout->deopt_shared);
	if (layout->wraps_shared && (is_new || v8->subject.shared))
		shared = v8_field(walk, shared, V8_WRAPPER_SHARED);
	v8->now.found |= V8_FOUND_OPTIMIZED;
	v8_report(walk, shared == v8->subject.shared ? V8_IN_OWN_CODE : V8_IN_OPTIMIZED_CODE, key,
		  v8->now.address);
	if (!is_new)
		return 0;
	v8->code.start = start;
	v8->code.inlined_count = (__u32)v8_integer(v8_element(walk, V8_DEOPT_INLINED_COUNT));
	v8->code.functions[0] = shared;
	v8->now.literals = v8_element(walk, layout->deopt_literals);
	v8->now.next_inlined = 0;
	v8->now.code_key = key;
	inlining = v8_element(walk, layout->deopt_inlining);
	v8_begin_tables(v8, &v8->code.tables, identity);
	v8_add_array(walk, &v8->code.tables, V8_POSITIONS, positions);
	v8_add_array(walk, &v8->code.tables, V8_INLINING, inlining);
	if (layout->has_bare_code && !v8->code.tables.sizes[V8_POSITIONS]) {
		v8_add_table(v8, &v8->code.tables, V8_SAFEPOINTS, metadata, metadata_size);
		v8_add_array(walk, &v8->code.tables, V8_RELOCATIONS,
			     read_word(walk, start - layout->code_header + V8_STREAM_RELOCATIONS));
	}
	return 0;
}

enum v8_header {
	V8_NO_HEADER,
	V8_EARLIER_CODE, /* it ends before the address */
	V8_THIS_CODE,
};

/*
 * Whether the Code that has been read is that of the instructions under `header`. While the
 * collector moves them, the frame and the Code may each still have the old copy, whose first word
 * is then the address of the new one.
 */
static __always_inline bool v8_code_owns(struct interpreter_walk *walk, __u64 header)
{
	const struct v8_layout *layout = v8_layout(walk);
	__u64 own = v8_word(walk, layout->code_start) - layout->code_header;

	if (own == header)
		return true;
	return own - header + V8_CODE_RANGE < 2 * V8_CODE_RANGE &&
	       (read_word(walk, header) == own || read_word(walk, own) == header);
}

/* If the code at `now.address` has this header, takes it and ends the search. */
VERIFIED_ALONE int v8_try_header(struct interpreter_walk *walk, __u64 header)
{
	if (!walk)
		return V8_NO_HEADER;

	const struct v8_layout *layout = v8_layout(walk);
	struct v8_walk *v8 = v8_walk_of(walk);
	__u64 start = header + layout->code_header, code = header + 1, kind;

	if (layout->code_start) {
		code = read_word(walk, header + V8_STREAM_CODE);
		if (code > V8_ADDRESS_MASK || !v8_read(walk, code, V8_CODE_BYTES) ||
		    !v8_code_owns(walk, header))
			return V8_NO_HEADER;
	} else if (!v8_read(walk, code, V8_CODE_BYTES) || walk->words[0] > V8_ADDRESS_MASK ||
		   !v8_is_object(walk->words[0]) ||
		   v8_type(walk, walk->words[0]) != layout->code_type) {
		return V8_NO_HEADER;
	}
	if (v8->now.address - start > v8_half(walk, layout->code_size))
		return V8_EARLIER_CODE;
	*v8_guess(v8) = header % V8_PAGE_BYTES / WORD_BYTES;
	walk->hint.instance = start;
	v8->now.found |= V8_FOUND_CODE;
	kind = v8_half(walk, layout->code_flags) & V8_CODE_KIND;
	if (kind > layout->baseline_kind) {
		v8_take_optimized(walk, start);
	} else if (kind == layout->baseline_kind && v8->now.pc_was_saved &&
		   v8->now.address == v8->now.pc) {
		v8->now.found |= V8_FOUND_BASELINE;
	} else {
		v8_report(walk, kind == layout->regexp_kind ? V8_IN_REGEXP : V8_IN_OTHER_CODE, 0,
			  v8->now.address);
	}
	/* The frame's own baseline code is the one that was made from its bytecode. */
	if (kind == layout->baseline_kind && !v8->now.baseline_offsets &&
	    v8_word(walk, layout->code_data) == v8_slot(v8, V8_FRAME_BYTECODE)) {
		v8->now.found |= V8_FOUND_BASELINE;
		v8->now.baseline_offsets = v8_word(walk, layout->code_table);
		v8->now.baseline_offset =
			v8->now.address - start - (v8->now.address != walk->registers[REGISTER_PC]);
	}
	v8->now.address = v8->now.header = 0;
	return V8_THIS_CODE;
}

/* The first header in a page of generated code, or 0 for any other memory. */
static __always_inline __u64 v8_first_header(struct interpreter_walk *walk, __u64 page)
{
	const struct v8_layout *layout = v8_layout(walk);
	__u64 field = page + layout->page_start, first;

	if (layout->metadata_start)
		field = read_word(walk, page + V8_PAGE_METADATA) + layout->metadata_start;
	/* A failed read costs many times as much as one that works. */
	first = field > V8_ADDRESS_MASK || field < V8_PAGE_BYTES ? 0 : read_word(walk, field);
	return first - page < V8_PAGE_BYTES &&
			       (first + layout->code_header) % V8_CODE_ALIGNMENT == 0
		       ? first
		       : 0;
}

/* Takes a step in the search for the code at `now.address`, which is 0 afterwards. */
VERIFIED_ALONE int v8_find_code(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	struct v8_walk *v8 = v8_walk_of(walk);
	__u64 page = v8->now.address & ~(V8_PAGE_BYTES - 1), header = v8->now.header;

	if (header) {
		if (header >= v8->now.first_header && v8_try_header(walk, header) == V8_NO_HEADER)
			v8->now.header -= V8_CODE_ALIGNMENT;
		else
			v8->now.address = v8->now.header = 0;
		return 0;
	}
	if (page != v8->now.foreign_page) {
		header = page + *v8_guess(v8) * WORD_BYTES;
		if (header != page && header < v8->now.address &&
		    v8_try_header(walk, header) == V8_THIS_CODE)
			return 0;
		v8->now.first_header = v8_first_header(walk, page);
		if (v8->now.first_header) {
			v8->now.header = ((v8->now.address - 1) & ~(V8_CODE_ALIGNMENT - 1)) -
					 v8_layout(walk)->code_header;
			return 0;
		}
	}
	v8->now.foreign_page = page;
	v8->now.address = 0;
	return 0;
}
