/* The labels that an embedding program gives to tasks, as one text: "key=value,key=value". */
#pragma once

#include <stdbool.h>

#include "base/strings.h"

/* The keys under which pprof output holds the other fields of a task. */
#define RESERVED_LABELS                                                                            \
	"thread=,process=,container=,container_id=,pod=,namespace=,cgroup=,pid=,tid="

struct label_reader {
	const char *rest;
	const char *key, *value; /* of the current label; valid until the next */
	char pair[STRING_MAX];
};

/* `reader` is a name to declare. NOLINTBEGIN(bugprone-macro-parentheses) */
#define for_each_host_label(reader, text)                                                          \
	for (struct label_reader reader, *begun_ = label_reader_begin(&reader, text);              \
	     label_reader_next(begun_);)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline struct label_reader *label_reader_begin(struct label_reader *reader, const char *text)
{
	reader->rest = text;
	return reader;
}

/* Takes any text, since a recording may hold anything. It skips whatever is not key=value. */
bool label_reader_next(struct label_reader *reader);

bool host_labels_have(const char *labels, const char *key);
/* Whether all of the text is labels, so that the reader would skip nothing. */
bool host_labels_are_pairs(const char *labels);
