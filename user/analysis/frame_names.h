/*
 * A profile as people read it: each sample is a path of frame names from the root to the innermost
 * function. Every output that shows names takes them from here, so that all agree.
 *
 *	[event]  root levels of the task...  [truncated]  functions, outermost first...
 */
#pragma once

#include "profile/wait_stack.h"

enum frame_name_kind {
	NAME_USER,
	NAME_KERNEL, /* also what was inlined into a kernel function */
	NAME_JIT,
	NAME_INLINED,
	NAME_UNKNOWN, /* in no known mapping */
	/* The rest are not functions. */
	NAME_TRUNCATED,
	NAME_EVENT,
	NAME_CONTAINER, /* or a label's value */
	NAME_PROCESS,
	NAME_THREAD,
};

/* An index in `frame_names.all`. Frame names are interned by name and kind. */
typedef uint32_t frame_name_id;

/* "[truncated]" comes first. */
#define FRAME_NAME_TRUNCATED 0

struct frame_name {
	string_id name; /* in `frame_names.names`; never empty, and with no suffix for its kind */
	uint8_t kind;
	uint8_t role; /* enum frame_role; set only if the profile has waits */
	bool unnamed; /* there was no symbol, so the name is made up: "[libfoo.so+0x1a40]" */
	/* Both are the profile's. They are 0 if unknown, or if the name occurs in several. */
	uint32_t module;
	string_id file;
};

/* A sequence of frame names, outermost first. */
struct frame_name_span {
	const frame_name_id *items;
	size_t count;
};

typedef VEC(frame_name_id) frame_name_path;

struct frame_names {
	const struct bd_profile *profile; /* must outlive this, unchanged */
	struct strings names;
	VEC(struct frame_name) all;

	struct hash_index index;
	frame_name_path spans;	   /* of every frame, then of every task, then of every event */
	VEC(uint32_t) span_starts; /* one more than there are spans */
	bool has_waits;
	bool failed; /* for want of memory */
};

/*
 * `group` holds enum bd_group bits; 0 gives no root levels. Returns 0 or -ENOMEM. Call
 * frame_names_deinit() either way.
 */
int frame_names_init(struct frame_names *frame_names, const struct bd_profile *profile,
		     unsigned int group, bool no_inline);
/* The same with an output's roots, which may be labels too. */
int frame_names_init_for(struct frame_names *frame_names, const struct bd_profile *profile,
			 const struct bd_write_options *options);
void frame_names_deinit(struct frame_names *frame_names);

/* `options`, with the roots of `group` if it chooses none. */
static inline struct bd_write_options with_default_roots(const struct bd_write_options *options,
							 unsigned int group)
{
	struct bd_write_options whole = *options;

	if (!whole.group && !(whole.group_labels && *whole.group_labels))
		whole.group = group;
	return whole;
}

static inline const char *frame_name_text(const struct frame_names *frame_names, frame_name_id id)
{
	return strings_get(&frame_names->names, frame_names->all.items[id].name);
}

static inline bool frame_name_is_function(const struct frame_names *frame_names, frame_name_id id)
{
	return frame_names->all.items[id].kind < NAME_TRUNCATED;
}

/* "_[k]", "_[j]", "_[i]" or "". */
const char *frame_name_suffix(const struct frame_names *frame_names, frame_name_id id);
/* The name of the binary that holds a function, without its directory; "" if it is not known. */
const char *frame_name_file(const struct frame_names *frame_names, frame_name_id id);
/* Joins a name and a suffix in a buffer of at least 8 bytes, cutting the name if need be. */
void frame_name_shorten(char *out, size_t capacity, const char *name, const char *suffix);

/*
 * At least one frame name: the real function, then those inlined into it. In a named frame, frame
 * name `i` comes from profile_frame_line() of `i`.
 */
struct frame_name_span frame_names_of_frame(const struct frame_names *frame_names, uint32_t frame);
/* One frame name for each key of `group_labels`, and then for each bit of `group`. */
struct frame_name_span frame_names_of_task(const struct frame_names *frame_names, uint32_t task);
frame_name_id frame_name_of_event(const struct frame_names *frame_names, uint32_t event);

/*
 * Replaces `path` with the task's frame names and then the stack's, of which there may be none.
 * Returns 0 or -ENOMEM.
 */
int frame_names_path(const struct frame_names *frame_names, uint32_t task, uint32_t stack,
		     frame_name_path *path);

/*
 * The innermost function of the program's own among a stack's frames from `first` up to `end`.
 * Failing that, it is the innermost of a runtime, of the C library, or of the kernel.
 */
frame_name_id frame_names_own(const struct frame_names *frame_names, uint32_t stack, size_t first,
			      size_t end);
/*
 * The function that a stack's own weight belongs to. `past_kernel` is for events whose kernel
 * frames are all alike: it gives the innermost user function, if there is one, and for a wait the
 * waiter's as frame_names_own() chooses it.
 */
frame_name_id frame_names_leaf(const struct frame_names *frame_names, uint32_t stack,
			       bool past_kernel);
/*
 * The `past_kernel` that every view uses for an event. It is true for waits, and for an event such
 * as a tracepoint whose samples all end in one function of the kernel.
 */
bool frame_names_pass_kernel(const struct bd_profile *profile, uint16_t event);
