/* What is kept about each thread's waits, for the scheduler's hooks and the sweep. */
#pragma once

#include "sampler/sampler.bpf.h"
#include "waits/choice.bpf.h"

struct thread_wait {
	/* When the open wait began, which also identifies it. It is 0 while the thread runs. */
	__u64 since;
	__u64 woken, resumed;
	__u64 adopted; /* the `since` of the latest wait that a sweep has given a stack */
	__u64 epoch;
	/* The number that a sweep gave the open wait, or 0, and the thread's switch count then. */
	__u64 serial, listed_switches;
	/* With wakers: the `since` of the latest sleep that was weighed as it ended, and its
	 * weight. */
	__u64 weighed, sleep_weight_ns;
	__u32 tid;
	__u32 fence;
	__u16 flags; /* the open wait's enum sample_flags */
	/* The open wait's length is multiplied by this. It is 0 if the wait was not sampled. */
	__u16 sample_period;
	__u8 load_level;
	__u8 waker_level; /* the load level of the CPU that last woke it */
	bool has_stack;	  /* its stack was sent when it began */
	bool wakeup_sent; /* user space has been told that it now waits for a CPU */
	struct wait_history history;
};

/* By task_struct. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
#if !COMPATIBLE
	__uint(map_flags, BPF_F_NO_PREALLOC);
#endif
	__type(key, __u64);
	__type(value, struct thread_wait);
} thread_waits SEC(".maps");

/* For a field that another CPU may change meanwhile. */
#define READ_ONCE(field) (*(const volatile typeof(field) *)&(field))

static __always_inline struct thread_wait *find_wait(const struct task_struct *task)
{
	__u64 key = (__u64)task;

	return bpf_map_lookup_elem(&thread_waits, &key);
}

static __always_inline __u32 task_state(const struct task_struct *task)
{
	const struct task_struct___before_5_14 *old = (const void *)task;

	if (COMPATIBLE && bpf_core_field_exists(old->state))
		return BPF_CORE_READ(old, state);
	return FIELD(task, __state);
}

static __always_inline __u32 blocked_flags(const struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? SAMPLE_WAIT_IO : 0;
}

static __always_inline __u32 wait_flags(const struct task_struct *task, bool preempted)
{
	return preempted || !task_state(task) ? SAMPLE_WAIT_RUNNABLE : blocked_flags(task);
}

static __always_inline __u64 switches_of(const struct task_struct *task)
{
	return READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
}

/* `since` is for a wait whose beginning was not seen, and otherwise 0. NULL if there is no room. */
static __noinline struct thread_wait *add_wait(const struct task_struct *task, __u64 since,
					       __u32 flags)
{
	struct thread_wait fresh = {0};
	__u64 key = (__u64)task;

	fresh.since = since;
	fresh.woken = flags & SAMPLE_WAIT_RUNNABLE ? since : 0;
	fresh.flags = flags;
	fresh.sample_period = 1;
	bpf_map_update_elem(&thread_waits, &key, &fresh, BPF_NOEXIST);
	return find_wait(task);
}

/* Adds the wait of a thread that has never run: it has waited for a CPU since its creation. */
static __always_inline struct thread_wait *add_first_wait(const struct task_struct *task)
{
	__u64 created = FIELD(task, start_time), start = shared.waits_start;

	if (created >= shared.waits_end || !is_target(task))
		return NULL;
	return add_wait(task, created > start ? created : start, SAMPLE_WAIT_RUNNABLE);
}

/* A wait costs its waker's CPU a copy too, so the higher of the two levels counts. */
static __always_inline __u32 shared_level(const struct thread_wait *wait, __u32 level)
{
	return settings.has_wakers && wait->waker_level > level ? wait->waker_level : level;
}

/* Whether user space has been sent a stack for the wait that began at `since`. */
static __always_inline bool is_open_in_user_space(const struct thread_wait *wait, __u64 since)
{
	return wait->has_stack || READ_ONCE(wait->adopted) == since;
}

struct wait_length {
	__u64 blocked_ns, queued_ns;
};

/* No wait counts past the end of sampling. */
static __always_inline struct wait_length length_of(const struct thread_wait *wait, __u64 since,
						    __u64 now)
{
	__u64 end = shared.waits_end, woken = wait->woken;

	end = now < end ? now : end;
	end = end > since ? end : since;
	woken = woken && woken < end ? woken : end;
	woken = woken > since ? woken : since;
	return (struct wait_length){woken - since, end - woken};
}

static __always_inline void want_sweep(void)
{
	/* Testing first keeps every CPU from writing to this cache line. */
	if (!shared.sweep_wanted)
		shared.sweep_wanted = true;
}
