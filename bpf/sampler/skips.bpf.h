/*
 * Counts the ticks of a clock that the kernel kept from the sampler. It skips every tracing program
 * while a CPU is inside a bpf() call on a map, and keeps no count. But the timer goes on, so such
 * ticks show as a gap between two others. A gap counts only if one thread ran all through it, and
 * if that thread has lately been seen in such calls: a timer can also be held up for other
 * reasons.
 */
#pragma once

#include "arch/machine.bpf.h"

/* A thread that was seen in so many calls on maps, at most so many ticks apart, is making more. */
#define MAP_CALLER_SIGHTINGS 4
#define MAP_CALLER_TICKS 64

struct last_tick {
	__u64 time, switches;
	__u64 owed; /* a part of a sample, of SURPLUS_WHOLE */
	__u32 tid;
	__u32 map_caller, sightings, ticks_left;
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

/* For each overflow on a target. */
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
			last->sightings = 0;
		last->sightings += last->sightings < MAP_CALLER_SIGHTINGS;
		last->map_caller = tid;
		last->ticks_left = MAP_CALLER_TICKS;
	}
	if (!last->ticks_left || tid != last->map_caller)
		return;
	now = bpf_ktime_get_ns();
	switches = FIELD(task, nvcsw) + FIELD(task, nivcsw);
	ticks = (now - last->time + tick / 4) / tick;
	if (ticks > 1 && last->sightings == MAP_CALLER_SIGHTINGS && tid == last->tid &&
	    switches == last->switches) {
		last->owed += (ticks - 1) * (SURPLUS_WHOLE - shared.surplus[index]);
		atomic_add(&shared.skipped[index], last->owed / SURPLUS_WHOLE);
		last->owed %= SURPLUS_WHOLE;
	}
	last->time = now;
	last->switches = switches;
	last->tid = --last->ticks_left ? tid : 0;
}
