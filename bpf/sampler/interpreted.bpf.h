/*
 * Adds an interpreter's frames to a sample. The sampler holds no language's walk: user space loads
 * one where the language is present (bpf/walks.bpf.c), and the sampler reaches it by a tail
 * call.
 */
#pragma once

#include "arch/machine.bpf.h"
#include "common/payload.bpf.h"
#include "runtimes/interpreters.bpf.h"

/* By enum runtime_kind. A tail call must stay within one kind of program, so each has a table. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, RUNTIME_KINDS);
	__type(key, __u32);
	__type(value, __u32);
} perf_event_walks SEC(".maps"), tracepoint_walks SEC(".maps"), kprobe_walks SEC(".maps"),
	switch_walks SEC(".maps"), resume_walks SEC(".maps"), waking_walks SEC(".maps"),
	release_walks SEC(".maps");

#ifdef WALKS_BUILT_IN
#include "runtimes/host.bpf.h"

WALK_OF_LANE(built_in_walk, run_walk)
#define call_walk(context, walks, walk) built_in_walk((walk)->lane)
#else
/* A tail call replaces only the function that makes it, so the walk returns to this one's caller.
 */
static __noinline int call_walk(void *context, void *walks, struct interpreter_walk *walk)
{
	int result = 0;

	walk->caller = (__u64)context;
	bpf_tail_call(context, walks, walk->interpreter.runtime);
	opaque(result);
	return result;
}
#endif

/* Prepares the lane's walk. False if the process has no interpreter in that slot. */
__noinline int prepare_walk(__u32 lane, __u32 slot)
{
	const struct scratch *scratch = bpf_map_lookup_elem(&scratches, &lane);
	const struct interpreter *interpreter =
		scratch ? find_interpreter(scratch->record.space, slot) : NULL;
	struct interpreter_walk *walk = bpf_map_lookup_elem(&interpreter_walks, &lane);

	if (!interpreter || !walk)
		return false;
	interpreter_walk_init(walk, interpreter, &scratch->record, thread_pointer(current_task()));
	return true;
}

/* Reads the thread's labels. Then tries each interpreter, until one has frames in this thread. */
static __always_inline void walk_interpreters(const struct sampling *sampling, void *walks)
{
	struct scratch *scratch = sampling->scratch;
	__u32 lane = sampling_handle(sampling);
	struct interpreter_walk *walk;

	if (!(shared.has_interpreters | shared.has_label_sources) ||
	    (scratch->record.flags & (SAMPLE_USER | SAMPLE_32_BIT)) != SAMPLE_USER)
		return;
	walk = bpf_map_lookup_elem(&interpreter_walks, &scratch->record.lane);
	if (walk && shared.has_label_sources && prepare_walk(lane, LABELS_SLOT)) {
		call_walk(sampling->context, walks, walk);
		walk->caller = 0;
		scratch->labels_size = take_labels_size(walk);
	}
	for (__u32 slot = 0; walk && shared.has_interpreters && slot < INTERPRETER_SLOTS; slot++) {
		if (!prepare_walk(lane, slot))
			break;
		call_walk(sampling->context, walks, walk);
		walk->caller = 0;
		scratch->interpreted_size = walked_size(walk);
		if (walk->stack.depth)
			break;
	}
}

static __always_inline void copy_labels(const struct sampling *sampling)
{
	struct scratch *scratch = sampling->scratch;
	struct ring_section *section;
	struct interpreter_walk *walk;
	__u64 size;

	if (!scratch->labels_size)
		return;
	walk = bpf_map_lookup_elem(&interpreter_walks, &scratch->record.lane);
	section = make_room(sampling, scratch->labels_size);
	size = at_most(scratch->labels_size, sizeof(walk->labels) + LABEL_BYTES_MAX);
	if (walk && section && !bpf_probe_read_kernel(section + 1, size, &walk->labels))
		commit_section(scratch, section, SECTION_LABELS, size, 0);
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

	if (sampling->scratch->interpreted_size)
		bpf_loop(frame_bytes / PAGE_BYTES + 1, copy_interpreted_piece, sampling, 0);
}
