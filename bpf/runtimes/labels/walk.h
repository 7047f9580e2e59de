/* Copies a thread's labels: OpenTelemetry's thread context, and its goroutine's pprof labels. */
#pragma once

#include "runtimes/labels/go.h"
#include "runtimes/thread_local.h"

/* OpenTelemetry's Thread-Local Context Record. Its attributes follow. */
struct thread_context {
	__u8 ids[24];
	__u8 valid, trace_flags;
	__u16 attributes_size;
};

static __always_inline void read_thread_context(struct interpreter_walk *walk)
{
	const struct label_source *source = label_source_of(&walk->interpreter);
	__u64 address =
		read_word(walk, thread_locals_address(walk, &source->locals) + source->context_at);
	struct thread_context context;
	__u64 size;

	if (!address || address % 2 || !read_target(walk, &context, sizeof(context), address) ||
	    context.valid != 1)
		return;
	copy_bytes(&walk->labels, context.ids, sizeof(context.ids));
	walk->has_labels = true;
	/* A later attribute can replace an earlier one, so a part of them is of no use. */
	size = at_most(context.attributes_size, LABEL_ATTRIBUTES_MAX);
	if (size == context.attributes_size &&
	    read_target(walk, walk->label_bytes, size, address + sizeof(context)))
		walk->labels.size = walk->labels.attributes_size = size;
}

static __always_inline void labels_walk(struct interpreter_walk *walk)
{
	const struct label_source *source = label_source_of(&walk->interpreter);

	walk->labels = (struct sample_labels){0};
	if (source->locals.model)
		read_thread_context(walk);
	if (source->go_labels_at)
		read_go_labels(walk);
}
