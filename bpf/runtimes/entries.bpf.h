/*
 * Each language's walk as programs of its own, one for each kind of program that takes samples.
 * User space loads only those that it needs: see user/capture/bpf/walks.c.
 */
#pragma once

#include "runtimes/host.bpf.h"

/* A tail call passes only the context, so the caller's lane is found by the context's address. */
static __always_inline __u32 lane_of_caller(void *context)
{
	for (__u32 i = 0; i < LANES_PER_CPU_MAX && i < settings.lanes_per_cpu; i++) {
		__u32 lane = bpf_get_smp_processor_id() * settings.lanes_per_cpu + i;
		const struct interpreter_walk *walk =
			bpf_map_lookup_elem(&interpreter_walks, &lane);

		if (walk && walk->caller == (__u64)context)
			return lane;
	}
	return ~0U;
}

#define WALK_ENTRY(name, table, section)                                                           \
	SEC("?" section) int name##_##table(void *context)                                         \
	{                                                                                          \
		name##_walk_lane(lane_of_caller(context));                                         \
		return 0;                                                                          \
	}

#define WALK_ENTRIES(kind, name)                                                                   \
	WALK_OF_LANE(name##_walk_lane, name##_walk)                                                \
	WALK_ENTRY(name, perf_event_walks, "perf_event")                                           \
	WALK_ENTRY(name, tracepoint_walks, "tracepoint")                                           \
	WALK_ENTRY(name, kprobe_walks, "kprobe")                                                   \
	WALK_ENTRY(name, switch_walks, "tp_btf/sched_switch")                                      \
	WALK_ENTRY(name, waking_walks, "tp_btf/sched_waking")                                      \
	WALK_ENTRY(name, release_walks, "tp_btf/sys_exit")                                         \
	WALK_ENTRY(name, resume_walks, "tp_btf/sched_exit_tp")

FOR_EACH_WALK(WALK_ENTRIES)
