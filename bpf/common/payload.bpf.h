/* Holds a sample while it is being built, and writes it to a ring as one or more records. */
#pragma once

#include "common/state.bpf.h"

#define NO_SECTION (~0ULL)
/* One step of a copy needs at most this many free bytes in the payload. */
#define STEP_BYTES (PAGE_BYTES + sizeof(struct ring_section))
/* If the payload has more room, one step copies up to this much of a stack. */
#define RUN_BYTES (32 * 1024ULL)

struct scratch {
	__u64 ring; /* its index in `rings` */
	__u64 used; /* of the payload */
	__u64 open_section;
	__u64 fields_size;
	__u64 interpreted_size, labels_size;
	bool refused;
	bool by_page; /* the stack that is being copied has a gap */
	/* Loops keep their state here, where the verifier does not try to follow it. */
	__u64 cursor, cursor_end;
	__u64 stack_budget;
	__u64 interrupted_sp;
	struct go_stacks go;
	__u64 go_system_top; /* 0 if the thread is the C library's */
	struct ring_record record;
	__u8 payload[PAYLOAD_MAX + sizeof(struct ring_section) + RUN_BYTES];
};

/* Two for each CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} rings SEC(".maps");

/* One for each lane. A per-CPU value could not be this large. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

struct sampling {
	void *context; /* the program's */
	struct scratch *scratch;
};

typedef struct sampling sampling_context;

static __always_inline __u32 sampling_handle(const struct sampling *sampling)
{
	return sampling->scratch->record.lane;
}

/* A handle cannot restore the program's context, so the result cannot write a record. */
static __always_inline bool sampling_restore(struct sampling *sampling, __u32 handle)
{
	*sampling = (struct sampling){NULL, bpf_map_lookup_elem(&scratches, &handle)};
	return sampling->scratch;
}

/* Once the ring has refused a record, the sample's later records fail too: they are useless. */
static __always_inline bool write_record(const struct sampling *sampling,
					 enum ring_record_kind kind)
{
	struct scratch *scratch = sampling->scratch;
	__u64 used = at_most(scratch->used, PAYLOAD_MAX);

	if (COMPATIBLE && !sampling->context)
		return false;
	scratch->record.kind = kind;
	/* The kernel writes `raw_size` itself, which leaves the rest aligned to 8. */
	if (scratch->refused ||
	    bpf_perf_event_output(sampling->context, &rings, (__u32)scratch->ring,
				  &scratch->record.kind,
				  sizeof(scratch->record) - sizeof(__u32) + used)) {
		scratch->refused = true;
		return false;
	}
	scratch->record.chunks++;
	scratch->used = 0;
	scratch->open_section = NO_SECTION;
	return true;
}

static __always_inline struct ring_section *section_at(struct scratch *scratch, __u64 offset)
{
	return (struct ring_section *)(scratch->payload + at_most(offset, PAYLOAD_MAX));
}

/* Returns the place for a new section of `size` bytes, or NULL if the ring refuses a chunk. */
static __always_inline struct ring_section *make_room(const struct sampling *sampling, __u64 size)
{
	struct scratch *scratch = sampling->scratch;

	if (scratch->used + sizeof(struct ring_section) + size > settings.payload_limit &&
	    !write_record(sampling, RING_CHUNK))
		return NULL;
	return section_at(scratch, scratch->used);
}

/* Keeps the bytes that were put after a section from make_room(). */
static __always_inline void commit_section(struct scratch *scratch, struct ring_section *section,
					   enum section_kind kind, __u32 size, __u64 address)
{
	*section = (struct ring_section){kind, size, address};
	scratch->used += sizeof(*section) + size;
}
