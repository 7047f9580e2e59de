/*
 * Counts the clock ticks for which the kernel did not run the sampler. The kernel skips every
 * tracing program while a CPU is inside a bpf() call on a map, and keeps no count. The timer goes
 * on, so skipped ticks show as a gap between two others. A timer can also be late for other
 * reasons, so a gap counts only if one thread ran throughout, and lately made such calls.
 */
#pragma once

#include "arch/machine.bpf.h"

/* Gaps count once this many ticks found a thread in a map call, at most this many ticks apart. */
#define MAP_CALLS_MIN 4
#define MAP_CALLER_TICKS 64

struct last_tick {
	__u64 time, switches;
	__u64 remainder; /* the fraction of a sample not yet counted, in 1/SHARE_SCALE */
	__u32 tid;
	__u32 map_caller, map_calls, ticks_left;
};

/* By event. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, EVENT_MAX);
	__type(key, __u32);
	__type(value, struct last_tick);
} last_ticks SEC(".maps");

static __always_inline bool is_in_map_call(struct task_struct *task)
{
	__u32 command = read_bpf_command(task);

	return (command >= BPF_MAP_LOOKUP_ELEM && command <= BPF_MAP_DELETE_ELEM) ||
	       command == BPF_MAP_LOOKUP_AND_DELETE_ELEM ||
	       (command >= BPF_MAP_LOOKUP_BATCH && command <= BPF_MAP_DELETE_BATCH);
}

/* The sampler calls this at each overflow that interrupts a target. */
static __noinline void count_skipped_ticks(struct task_struct *task, __u32 event, bool in_kernel)
{
	struct last_tick *last = bpf_map_lookup_elem(&last_ticks, &event);
	__u64 index = at_most(event, EVENT_MAX - 1), tick = shared.tick_ns[index];
	__u64 now, switches, ticks;
	__u32 tid = FIELD(task, pid);

	if (!tick || !last)
		return;
	if (in_kernel && is_in_map_call(task)) {
		if (!last->ticks_left || tid != last->map_caller)
			last->map_calls = 0;
		last->map_calls += last->map_calls < MAP_CALLS_MIN;
		last->map_caller = tid;
		last->ticks_left = MAP_CALLER_TICKS;
	}
	if (!last->ticks_left || tid != last->map_caller)
		return;
	now = bpf_ktime_get_ns();
	switches = FIELD(task, nvcsw) + FIELD(task, nivcsw);
	ticks = (now - last->time + tick / 4) / tick;
	if (ticks > 1 && last->map_calls == MAP_CALLS_MIN && tid == last->tid &&
	    switches == last->switches) {
		last->remainder += (ticks - 1) * (SHARE_SCALE - shared.discard_share[index]);
		atomic_add(&shared.skipped[index], last->remainder / SHARE_SCALE);
		last->remainder %= SHARE_SCALE;
	}
	last->time = now;
	last->switches = switches;
	last->tid = --last->ticks_left ? tid : 0;
}
