/* What a walk needs from its host (see walk.h), when it runs in the kernel. */
#pragma once

#include "runtimes/interpreters.bpf.h"

#define KNOWN_FUNCTIONS (1 << 16)
#define THREAD_HINTS (1 << 15)

/*
 * The verifier checks a global function only once, but Linux 5.10 passes it no pointer. There the
 * compiler may inline it, since calls nest only 8 deep, counting the sampler's if it holds the
 * walks.
 */
#if COMPATIBLE
#define VERIFIED_ALONE static
#else
#define VERIFIED_ALONE __noinline
#endif

/* Only user space indexes threads. In BPF a walk tries its cached hint, then searches the list. */
#define find_listed_thread(walk, list_thread, try_thread) true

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

#include "runtimes/table.h"

/* The next two maps are direct-mapped caches, since an NMI cannot take a hash map's lock. */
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

/*
 * Functions may fill only half of the ringbuf, to leave room for mappings. A function that is not
 * sent is tried again at its next sample.
 */
static __always_inline void send_function(struct interpreter_walk *walk, __u64 size)
{
	__u64 unread = bpf_ringbuf_query(&metadata, BPF_RB_AVAIL_DATA);
	__u64 *slot = function_slot(walk);
	const __u64 *busy = sending_here();

	/* On some kernels the CPU stalls if an NMI waits for a lock whose holder it interrupted. */
	if (!busy || *busy)
		return;
	walk->function.header.size = size;
	if (slot && unread + size < bpf_ringbuf_query(&metadata, BPF_RB_RING_SIZE) / 2 &&
	    write_metadata(&walk->function, size, unread >= settings.wake_bytes))
		*slot = function_stamp(walk);
}

/* Gives the walk the current thread's hint, and returns where to store the new one. */
static __always_inline struct thread_hint *load_hint(struct interpreter_walk *walk)
{
	__u32 tid = bpf_get_current_pid_tgid(), index = tid % THREAD_HINTS;
	__u64 owner = interpreter_key(walk->space, walk->interpreter.runtime) << 32 | tid;
	struct thread_hint *hint = bpf_map_lookup_elem(&thread_hints, &index);

	if (hint)
		walk->hint = *hint;
	if (walk->hint.owner != owner)
		walk->hint = (struct thread_hint){.owner = owner};
	return hint;
}

/* Defines a global function that runs `body` on the walk of a lane. */
#define WALK_OF_LANE(function, body)                                                               \
	__noinline int function(__u32 lane)                                                        \
	{                                                                                          \
		struct interpreter_walk *walk = bpf_map_lookup_elem(&interpreter_walks, &lane);    \
		struct thread_hint *hint = walk ? load_hint(walk) : NULL;                          \
		if (!hint)                                                                         \
			return 0;                                                                  \
		body(walk);                                                                        \
		*hint = walk->hint;                                                                \
		return 0;                                                                          \
	}
