/*
 * Follows every path through code from one address, tracking what each does to the stack. Paths
 * that pass fewer calls come first, since a call may never return.
 */
#pragma once

#include "base/map.h"
#include "unwind/x86_64/decode.h"

/* What an address is measured from. */
enum anchor {
	ANCHOR_UNSET,
	ANCHOR_UNKNOWN,
	ANCHOR_SP, /* the stack pointer where the path began */
	ANCHOR_FP, /* the frame pointer there */
};

struct place {
	int32_t anchor, offset;
};

struct x86_path {
	uint64_t address;
	struct place sp, fp;
	/*
	 * For each preserved register: where it is being kept, where its value was loaded from,
	 * and where the kept value was.
	 */
	struct place stored[PRESERVED_COUNT], loaded[PRESERVED_COUNT], origin[PRESERVED_COUNT];
	bool has_popped;
	uint32_t calls;
	/* The last call that was made highest on the stack. */
	struct place call_sp;
	uint64_t callee;
};

struct paths {
	struct elf_file *file;
	uint32_t *budget; /* instructions left to decode */

	/* Where paths_next() stopped: `instruction` has not yet had its effect on `path`. */
	struct x86_path path;
	struct x86_instruction instruction;

	bool running;
	VEC(struct x86_path) pending, after_calls;
	struct map visited; /* a set of addresses */
};

struct x86_path path_at(uint64_t address);
/* Notes that the path has come back from a call. */
void path_pass_call(struct x86_path *path, uint64_t callee);

void paths_init(struct paths *paths, struct elf_file *file, uint32_t *budget,
		const struct x86_path *first);
void paths_deinit(struct paths *paths);
/* Goes on to another instruction. False when none is left, or no budget or memory. */
bool paths_next(struct paths *paths);

static inline bool place_is_known(struct place place)
{
	return place.anchor >= ANCHOR_SP;
}

static inline bool places_equal(struct place left, struct place right)
{
	return left.anchor == right.anchor && left.offset == right.offset;
}
