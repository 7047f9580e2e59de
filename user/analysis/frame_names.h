/*
 * A profile as people read it: each sample is a path of labels from the root to the innermost
 * function. Every output that shows names takes them from here, so that all agree.
 *
 *	[event]  root levels of the task...  [truncated]  functions, outermost first...
 */
#pragma once

#include "profile/profile.h"

enum label_kind {
	LABEL_USER,
	LABEL_KERNEL, /* also what was inlined into a kernel function */
	LABEL_JIT,
	LABEL_INLINED,
	LABEL_UNKNOWN, /* in no known mapping */
	/* The rest are not functions. */
	LABEL_TRUNCATED,
	LABEL_EVENT,
	LABEL_CONTAINER,
	LABEL_PROCESS,
	LABEL_THREAD,
};

/* An index in `labels.all`. Labels are interned by name and kind. */
typedef uint32_t label_id;

struct label {
	string_id name; /* in `labels.names`; never empty, and with no suffix for its kind */
	uint8_t kind;
	bool unnamed; /* there was no symbol, so the name is made up: "[libfoo.so+0x1a40]" */
	/* Both are the profile's. They are 0 if unknown, or if the name occurs in several. */
	uint32_t module;
	string_id file;
};

/* A run of labels, outermost first. */
struct label_span {
	const label_id *items;
	size_t count;
};

typedef VEC(label_id) label_path;

struct labels {
	const struct bd_profile *profile; /* must outlive this, unchanged */
	struct strings names;
	VEC(struct label) all;
	label_id truncated;

	struct hash_index index;
	label_path runs;	  /* of every frame, then every task, then every event */
	VEC(uint32_t) run_starts; /* one more than there are runs */
};

/*
 * `group` holds enum bd_group bits; 0 gives no root levels. Returns 0 or -ENOMEM. Call
 * labels_deinit() either way.
 */
int labels_init(struct labels *labels, const struct bd_profile *profile, unsigned int group,
		bool no_inline);
void labels_deinit(struct labels *labels);

static inline const char *label_name(const struct labels *labels, label_id id)
{
	return strings_get(&labels->names, labels->all.items[id].name);
}

static inline bool label_is_function(const struct labels *labels, label_id id)
{
	return labels->all.items[id].kind < LABEL_TRUNCATED;
}

/* "_[k]", "_[j]", "_[i]" or "". */
const char *label_suffix(const struct labels *labels, label_id id);
/* The name of the binary that holds a function, without its directory; "" if it is not known. */
const char *label_file(const struct labels *labels, label_id id);
/* Joins a name and a suffix in a buffer of at least 8 bytes, cutting the name if need be. */
void label_shorten(char *out, size_t capacity, const char *name, const char *suffix);

/*
 * At least one label: the real function, then those inlined into it. In a named frame, label `i`
 * comes from the profile's line `first_line + line_count - 1 - i`.
 */
struct label_span labels_of_frame(const struct labels *labels, uint32_t frame);
/* One label for each bit of `group`. */
struct label_span labels_of_task(const struct labels *labels, uint32_t task);
label_id label_of_event(const struct labels *labels, uint32_t event);

/* These append to `path`, and return 0 or -ENOMEM. A stack may have no labels at all. */
int labels_append_stack(const struct labels *labels, uint32_t stack, label_path *path);
int labels_append_task(const struct labels *labels, uint32_t task, label_path *path);

/* Replaces `path` with the task's labels and then the stack's. */
int labels_path(const struct labels *labels, uint32_t task, uint32_t stack, label_path *path);

static inline void label_path_free(label_path *path)
{
	vec_free(path);
}

/*
 * The function that a stack's own weight belongs to. `past_kernel` is for events whose kernel
 * frames are all alike, such as waits: it gives the innermost user function, if there is one.
 */
label_id labels_leaf(const struct labels *labels, uint32_t stack, bool past_kernel);
/*
 * The `past_kernel` that every view uses for an event. It is true for waits, and for an event such
 * as a tracepoint whose samples all end in one function of the kernel.
 */
bool labels_pass_kernel(const struct bd_profile *profile, uint16_t event);
