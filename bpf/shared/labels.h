/* The labels that a program has given to its thread: where they are, and a sample's copy of them.
 */
#pragma once

#include "shared/thread_locals.h"

/* The own part of the `struct interpreter` of a file that holds labels. */
struct label_source {
	struct thread_locals locals;	 /* its model is THREAD_LOCALS_NONE without OpenTelemetry */
	__u32 context_at;		 /* of `otel_thread_ctx_v1`, in that block */
	__u32 go_labels_at;		 /* of a goroutine's `labels`, or 0 */
	__u64 constants, constants_size; /* spans the read-only segments, from the `base` */
};

#define LABEL_ATTRIBUTES_MAX 2048
#define LABEL_BYTES_MAX 4032
#define LABEL_PAIRS_MAX 32
/* One more than a profile keeps, so that user space sees what is cut. */
#define LABEL_STRING_MAX 256
/* In a string's size: its page was absent, so its address stands in place of its bytes. */
#define LABEL_STRING_ABSENT 0x8000

/*
 * A sample's SECTION_LABELS. OpenTelemetry's `attrs-data` follows as it is. Go's keys and values
 * come next in turns, each a size of two bytes and then the string.
 */
struct sample_labels {
	__u8 trace_id[16], span_id[8];
	__u32 attributes_size;
	__u32 size; /* of all that follows, without the section's padding */
};
