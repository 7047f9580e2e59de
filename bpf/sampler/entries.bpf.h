/* The sampler's entry for each type of program. */
#pragma once

#include "sampler/sampler.bpf.h"
#include "sampler/skips.bpf.h"

#if COMPATIBLE
#define SAMPLER_BODY static __noinline
#else
#define SAMPLER_BODY static __always_inline
#endif

static __always_inline const volatile struct event_settings *settings_of(__u64 event)
{
	return &settings.events[at_most(event, EVENT_MAX - 1)];
}

static __always_inline bool is_idle(const struct task_struct *task)
{
	return !FIELD(task, pid);
}

/* The idle task is visible only in the initial pid namespace. */
static __always_inline bool idle_is_target(void)
{
	return machine_is_target() && settings.idle != IDLE_NONE && !shared.pid_level;
}

/* Interrupts, and the softirqs that follow them, run on a stack that is not the task's. */
static __always_inline bool is_serving_interrupt(struct task_struct *task, __u64 sp)
{
	return sp < (__u64)BPF_CORE_READ(task, stack) || sp > (__u64)user_registers(task);
}

/*
 * Whether this call is to become a sample. A program on a tracepoint or probe runs at every hit,
 * and one on a counter runs a little more often than was asked: see thinning.h.
 */
static __always_inline bool is_due(struct lane_counts *counts, __u64 event)
{
	const volatile struct event_settings *chosen = settings_of(event);
	__u64 seed = bpf_get_prandom_u32(), interval = chosen->interval_ns, now;

	if (!interval)
		return thinning_keeps(&counts->thinning, chosen->period,
				      shared.discard_share[at_most(event, EVENT_MAX - 1)], seed);
	now = bpf_ktime_get_ns();
	if (now < counts->next_due)
		return false;
	counts->next_due = now + thinning_pause(interval, seed);
	return true;
}

/* Returns 0, so that the kernel writes no sample of its own. */
SAMPLER_BODY int sample_overflow(struct overflow_context *context, __u64 event)
{
	struct task_struct *task = current_task();
	struct ring_record *record;
	struct claim claim;

	if (!is_idle(task) ? !is_target(task)
			   : !idle_is_target() || (settings.idle == IDLE_INTERRUPTS &&
						   !is_serving_interrupt(task, context->sp)))
		return 0;
	if (!begin_sample(&claim, context, event,
			  interrupted_kernel(context) ? SAMPLE_IN_KERNEL : 0))
		return 0;
	count_skipped_ticks(task, event, interrupted_kernel(context));
	if (!is_due(claim.counts, event)) {
		release_lane(&claim);
		return 0;
	}
	record = &claim.sampling.scratch->record;
	describe_sample(record, task, !settings_of(event)->no_stack);
	if ((record->flags & SAMPLE_USER) && registers_are_unsaved(context, task))
		record->flags ^= SAMPLE_USER | SAMPLE_UNREADABLE;
	walk_interpreters(&claim.sampling, &perf_event_walks);
	finish_sample(&claim);
	return 0;
}

/* Returns 1: a 0 would hide the hit from every other user of perf. */
SAMPLER_BODY int sample_hit(void *context, __u64 event, __u32 flags, void *walks)
{
	struct task_struct *task = current_task();
	const volatile struct event_settings *chosen = settings_of(event);
	struct claim claim;

	if (!(is_idle(task) ? idle_is_target() : is_target(task)) ||
	    !begin_sample(&claim, context, event, flags))
		return 1;
	if (!is_due(claim.counts, event)) {
		release_lane(&claim);
		return 1;
	}
	claim.sampling.scratch->fields_size = chosen->fields_size;
	describe_sample(&claim.sampling.scratch->record, task, !chosen->no_stack);
	walk_interpreters(&claim.sampling, walks);
	finish_sample(&claim);
	return 1;
}

#define ENTRIES(prefix, suffix, event)                                                             \
	SEC(prefix "perf_event") int on_overflow##suffix(struct overflow_context *context)         \
	{                                                                                          \
		return sample_overflow(context, event);                                            \
	}                                                                                          \
	SEC(prefix "tracepoint") int on_tracepoint##suffix(void *context)                          \
	{                                                                                          \
		return sample_hit(context, event, SAMPLE_IN_KERNEL, &tracepoint_walks);            \
	}                                                                                          \
	SEC(prefix "kprobe") int on_kprobe##suffix(void *context)                                  \
	{                                                                                          \
		return sample_hit(context, event, SAMPLE_IN_KERNEL, &kprobe_walks);                \
	}                                                                                          \
	SEC(prefix "kprobe") int on_uprobe##suffix(void *context)                                  \
	{                                                                                          \
		return sample_hit(context, event, 0, &kprobe_walks);                               \
	}

#if COMPATIBLE
/* Each event has entries of its own. With a "?", one is loaded only on request. */
#define ENTRIES_OF(event) ENTRIES("?", _##event, event)
ENTRIES("", , 0)
ENTRIES_OF(1)
ENTRIES_OF(2)
ENTRIES_OF(3)
ENTRIES_OF(4)
ENTRIES_OF(5)
ENTRIES_OF(6)
ENTRIES_OF(7)
ENTRIES_OF(8)
ENTRIES_OF(9)
ENTRIES_OF(10)
ENTRIES_OF(11)
ENTRIES_OF(12)
ENTRIES_OF(13)
ENTRIES_OF(14)
ENTRIES_OF(15)
_Static_assert(EVENT_MAX == 16, "each event needs its entries");
#else
/* The attachment's cookie is the event's number. */
ENTRIES("", , bpf_get_attach_cookie(context))
#endif
