/* Adds the interpreter's frames to a sample, and tells user space of each function in them. */
#pragma once

#include "arch/machine.bpf.h"
#include "common/payload.bpf.h"
#include "runtimes/interpreters.bpf.h"

/* The verifier checks a global function once, whatever calls it. Linux 5.10 passes it no pointer.
 */
#if COMPATIBLE
#define VERIFIED_ALONE static __noinline
#else
#define VERIFIED_ALONE __noinline
#endif

#include "runtimes/walk.h"

#define KNOWN_FUNCTIONS (1 << 16)
#define THREAD_HINTS (1 << 15)

/* One for each lane. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct interpreter_walk));
} interpreter_walks SEC(".maps");

typedef struct interpreter_walk *walk_context;

static __always_inline __u32 walk_handle(const walk_context *context)
{
	return (*context)->lane;
}

static __always_inline bool walk_restore(walk_context *context, __u32 handle)
{
	*context = bpf_map_lookup_elem(&interpreter_walks, &handle);
	return *context;
}

#include "runtimes/runtimes.h"

/* The next two are caches with one place for each key, since an NMI can take no lock. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, KNOWN_FUNCTIONS);
	__type(key, __u32);
	__type(value, __u64);
} known_functions SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, THREAD_HINTS);
	__type(key, __u32);
	__type(value, struct thread_hint);
} thread_hints SEC(".maps");

static __always_inline bool read_target(struct interpreter_walk *walk, void *to, __u64 size,
					__u64 address)
{
	return !bpf_probe_read_user(to, size, (const void *)address);
}

static __always_inline __u64 *function_slot(const struct interpreter_walk *walk)
{
	__u32 index = (walk->function.key >> 32) % KNOWN_FUNCTIONS;

	return bpf_map_lookup_elem(&known_functions, &index);
}

static __always_inline __u64 function_stamp(const struct interpreter_walk *walk)
{
	return walk->function.key + (walk->function.header.time >> FUNCTION_EPOCH_SHIFT);
}

static __always_inline bool function_is_known(struct interpreter_walk *walk)
{
	const __u64 *slot = function_slot(walk);

	return slot && *slot == function_stamp(walk);
}

/* Half of the ringbuf is left to the mappings. What is not sent is tried at its next sample. */
static __always_inline void send_function(struct interpreter_walk *walk, __u64 size)
{
	__u64 unread = bpf_ringbuf_query(&metadata, BPF_RB_AVAIL_DATA);
	__u64 *slot = function_slot(walk);
	const __u64 *busy = sending_here();

	/* An NMI that waits for a lock which it has interrupted stalls the CPU, on some kernels. */
	if (!busy || *busy)
		return;
	walk->function.header.size = size;
	if (slot && unread + size < bpf_ringbuf_query(&metadata, BPF_RB_RING_SIZE) / 2 &&
	    write_metadata(&walk->function, size, unread >= settings.wake_bytes))
		*slot = function_stamp(walk);
}

/* The current thread's, if it has that owner. */
static __always_inline struct thread_hint *hint_slot(__u64 space, __u64 *owner)
{
	__u32 tid = bpf_get_current_pid_tgid(), index = tid % THREAD_HINTS;

	*owner = space << 32 | tid;
	return bpf_map_lookup_elem(&thread_hints, &index);
}

/* Returns the size of what it has left in the lane's walk. */
__noinline __u64 read_interpreter(__u32 lane)
{
	const struct scratch *scratch = bpf_map_lookup_elem(&scratches, &lane);
	const struct ring_record *record = scratch ? &scratch->record : NULL;
	const struct interpreter *interpreter = record ? find_interpreter(record->space) : NULL;
	struct interpreter_walk *walk;
	struct thread_hint *hint;
	__u64 owner, size;

	if (!interpreter)
		return 0;
	walk = bpf_map_lookup_elem(&interpreter_walks, &lane);
	hint = hint_slot(record->space, &owner);
	if (!walk || !hint)
		return 0;
	walk->lane = lane;
	walk->interpreter = *interpreter;
	walk->thread_pointer = thread_pointer(current_task());
	walk->function.header.time = record->time;
	walk->hint = *hint;
	if (walk->hint.owner != owner)
		walk->hint = (struct thread_hint){.owner = owner};
	size = walk_interpreter(walk, record);
	*hint = walk->hint;
	return size;
}

static long copy_interpreted_piece(__u32 step, const struct sampling *sampling)
{
	struct scratch *scratch = sampling->scratch;
	struct interpreter_walk *walk =
		bpf_map_lookup_elem(&interpreter_walks, &scratch->record.lane);
	__u64 from = step * PAGE_BYTES, size;
	struct ring_section *section;

	if (!walk || from >= scratch->interpreted_size)
		return 1;
	size = at_most(scratch->interpreted_size - from, PAGE_BYTES);
	section = make_room(sampling, size);
	if (!section)
		return 1;
	size = at_most(size, PAGE_BYTES);
	from = at_most(from, sizeof(walk->frames));
	bpf_probe_read_kernel(section + 1, size, (const char *)&walk->stack + from);
	commit_section(scratch, section, SECTION_INTERPRETED, size, 0);
	return 0;
}
PLAIN_LOOP(copy_interpreted_piece, struct sampling)

static __always_inline void copy_interpreted_stack(struct sampling *sampling)
{
	const __u64 frame_bytes = INTERPRETED_DEPTH_MAX * sizeof(struct interpreted_frame);

	sampling->scratch->interpreted_size =
		shared.has_interpreters ? read_interpreter(sampling_handle(sampling)) : 0;
	if (sampling->scratch->interpreted_size)
		bpf_loop(frame_bytes / PAGE_BYTES + 1, copy_interpreted_piece, sampling, 0);
}
