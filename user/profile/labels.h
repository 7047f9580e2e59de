/*
 * The labels of a sample. They belong to its task, so a thread becomes another task whenever its
 * labels change. There are three kinds: the host's (host_labels.h), the container's image, and the
 * program's own. for_each_label() lists them all, and a `struct label_set` makes the last kind.
 */
#pragma once

#include "profile/host_labels.h"
#include "profile/profile.h"

/* The most that a program's labels can hold. Sizes are in bytes. */
#define LABEL_COUNT_MAX 32
#define LABEL_KEY_MAX 128
#define LABEL_VALUE_MAX 255

#define LABEL_IMAGE "image"
/* In lower-case hex, as in W3C Trace Context. */
#define LABEL_TRACE_ID "trace_id"
#define LABEL_SPAN_ID "span_id"
/* Stands for the values that a bound has left out. */
#define LABEL_OTHER "[other]"
/* Stands for all of a sample's labels, where even their keys are too many. */
#define LABELS_LEFT_OUT "labels=" LABEL_OTHER
/* In any profile, a key with at most this many values keeps them all: see label_limit.h. */
#define LABEL_VALUES_KEPT 1000
/* Goes before a program's key that something more trusted has too. */
#define LABEL_RENAMED "exported_"

enum label_origin {
	LABEL_OF_HOST,
	LABEL_OF_CONTAINER,
	LABEL_OF_PROGRAM,
};

struct label_walk {
	const char *key, *value; /* of the current label; valid until the next */
	enum label_origin origin;

	const char *of_host, *image, *of_program;
	struct label_reader reader;
	char renamed[sizeof(LABEL_RENAMED) + LABEL_KEY_MAX];
};

/* `label` is a name to declare. NOLINTBEGIN(bugprone-macro-parentheses) */
#define for_each_label(label, profile, task)                                                       \
	for (struct label_walk label, *walk_ = label_walk_begin(&label, profile, task);            \
	     label_walk_next(walk_);)
/* NOLINTEND(bugprone-macro-parentheses) */

struct label_walk *label_walk_begin(struct label_walk *walk, const struct bd_profile *profile,
				    const struct profile_task *task);
/* Begins a walk over those three strings of a task. */
void label_walk_texts(struct label_walk *walk, const char *of_host, const char *image,
		      const char *of_program);
bool label_walk_next(struct label_walk *walk);
/* The value of one label, which lives in `walk`; or NULL. */
const char *label_find(struct label_walk *walk, const struct bd_profile *profile,
		       const struct profile_task *task, const char *key);
/* Whether the text can be a filter's `labels`. Returns 0 or -EINVAL. */
int label_filter_check(const char *text, struct bd_error *error);

/* A program's labels on their way into a profile, sorted by key. It is empty if `count` is 0. */
struct label_set {
	size_t count;
	struct label {
		char key[LABEL_KEY_MAX + 1], value[LABEL_VALUE_MAX + 1];
	} items[LABEL_COUNT_MAX];
};

/*
 * Takes any bytes. A key that is there already gets the new value. What is too long is cut, and
 * ends with "...". A label is left out if its key or its value is empty, or if the set is full.
 */
void label_set_add(struct label_set *set, const char *key, size_t key_size, const char *value,
		   size_t value_size);
/* Replaces the set with a task's `program_labels`. */
void label_set_read(struct label_set *set, const char *text);
/* Writes the text for `program_labels`, without the labels that do not fit. Returns its length. */
size_t label_set_spell(const struct label_set *set, char text[STRING_MAX]);
/* Returns that text's id, or -ENOMEM. */
int label_set_intern(const struct label_set *set, struct bd_profile *profile);

/* The labels of a set that hold well-formed ids, or NULL. A trace counts only beside a span. */
struct span_link {
	const struct label *trace, *span;
};

struct span_link span_link_of(const struct label_set *set);
