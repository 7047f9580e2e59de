/*
 * The stack that ends a sleep. Only sched_waking is sure to run in the waker's context, and it runs
 * before the thread's wait for a CPU is known. So a sleep that has no stack yet is weighed here,
 * apart from the queueing that follows it, and exactly the sleeps that are chosen get a waker.
 */
#pragma once

#include "waits/waits.bpf.h"

#define FUTEX_WAKE 1
#define FUTEX_COMMAND_MASK 0x7f
#define WATCHED_FUTEXES 1021
/* How long a thread that has timed out may take to get a CPU, and to sleep again. */
#define WATCH_NS (NS_PER_S / 10)

/* A futex that a thread has lately been woken from. Another may take its place at any time. */
struct watched_futex {
	__u64 futex, until;
	const struct task_struct *releaser; /* whose call, still under way, has done that */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, WATCHED_FUTEXES);
	__type(key, __u32);
	__type(value, struct watched_futex);
} watched_futexes SEC(".maps");

static __always_inline struct watched_futex *watch_for(__u64 futex)
{
	__u32 place = futex % WATCHED_FUTEXES;

	return bpf_map_lookup_elem(&watched_futexes, &place);
}

/* A fatal signal and another thread's exit_group() both leave SIGKILL pending in each thread. */
static __always_inline bool is_to_exit(const struct task_struct *task)
{
	return BPF_CORE_READ(task, pending.signal.sig[0]) & 1UL << (SIGKILL - 1);
}

/* A condition variable has two futexes side by side, which count as one. */
static __always_inline __u64 futex_of(const struct task_struct *task, const struct futex_call *call)
{
	return call->address / 8 ^ (__u64)FIELD(task, tgid) << 42;
}

/* The futex that the current task is waking, or 0. */
static __always_inline __u64 futex_released_by(struct task_struct *task)
{
	struct futex_call call;

	if (!read_futex(task, &call) || (call.operation & FUTEX_COMMAND_MASK) != FUTEX_WAKE)
		return 0;
	return futex_of(task, &call);
}

/* Returns the futex that a thread is being woken from, or 0, and watches it. */
static __always_inline __u64 watch_futex(const struct task_struct *sleeper,
					 struct task_struct *waker, __u64 now)
{
	struct watched_futex *watched;
	struct futex_call call;
	__u64 futex;

	if (!user_memory(sleeper) || !read_futex((struct task_struct *)sleeper, &call))
		return 0;
	futex = futex_of(sleeper, &call);
	watched = watch_for(futex);
	if (!watched)
		return futex;
	*watched = (struct watched_futex){futex, now + WATCH_NS, NULL};
	if (user_memory(waker) && futex_released_by(waker) == futex)
		watched->releaser = waker;
	return futex;
}

/* Of a thread that is no target, only its name and its kernel stack leave the kernel. */
static __always_inline void describe_outsider(struct ring_record *record, struct task_struct *task)
{
	describe_sample(record, task, false);
	record->flags |= SAMPLE_IN_KERNEL;
	record->pid = record->tid = 0;
	record->space = record->cgroup = record->label_cgroup = 0;
}

static __always_inline bool is_sleep_chosen(struct thread_wait *wait, __u64 since, __u64 length)
{
	if (is_open_in_user_space(wait, since))
		return true;
	if (!shared.has_resume_hook)
		return false;
	wait->sleep_weight_ns =
		weigh_ended_wait(&wait->history, length, shared_level(wait, wait->load_level));
	wait->weighed = since;
	return wait->sleep_weight_ns;
}

/* In an interrupt the current task is a bystander. User space tells that by the kernel stack. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
	const struct task_struct *sleeper = (const struct task_struct *)arguments[0];
	struct thread_wait *wait = shared.sampling ? find_or_add_wait(sleeper, true) : NULL;
	__u64 since = wait ? READ_ONCE(wait->since) : 0, now;
	struct task_struct *task = current_task();
	struct ring_record *record;
	struct wait_length length;
	struct cpu_waits *cpu;
	struct claim claim;

	if (!wait || !since || wait->woken)
		return 0;
	cpu = waits_here();
	if (!cpu)
		return 0;
	wait->woken = now = bpf_ktime_get_ns();
	wait->waker_level = load_level(cpu->busy_until, now);
	length = length_of(wait, since, now);
	if (!is_sleep_chosen(wait, since, length.blocked_ns))
		return 0;
	record = begin_wait_record(&claim, arguments,
				   SAMPLE_IN_KERNEL | SAMPLE_WAKER |
					   (is_to_exit(sleeper) ? SAMPLE_WAKES_TO_EXIT : 0));
	if (!record)
		return 0;
	describe_wait(record, since, length, visible_tid(sleeper));
	record->queued_ns = watch_futex(sleeper, task, now);
	if (is_target(task))
		describe_sample(record, task, true);
	else
		describe_outsider(record, task);
	walk_interpreters(&claim.sampling, &waking_walks);
	finish_wait_stack(&claim, cpu);
	return 0;
}

/*
 * A release that wakes nobody, because the waiters have just timed out. That is how the GIL often
 * changes hands, so this is attached once a target runs Python. It is sent as a waker of tid 0.
 * The call's result does not tell: it counts a thread that has timed out and has yet to run.
 */
SEC("tp_btf/sys_exit")
int on_vain_release(__u64 *arguments)
{
	struct task_struct *task = current_task();
	struct watched_futex *watched;
	struct ring_record *record;
	struct cpu_waits *cpu;
	struct claim claim;
	__u64 futex = futex_released_by(task), now;

	if (!futex)
		return 0;
	watched = watch_for(futex);
	cpu = waits_here();
	if (!cpu || !watched || watched->futex != futex)
		return 0;
	if (watched->releaser == task) {
		watched->releaser = NULL;
		return 0;
	}
	watched->futex = 0;
	now = bpf_ktime_get_ns();
	if (now > watched->until || !is_target(task))
		return 0;
	record = begin_wait_record(&claim, arguments, SAMPLE_IN_KERNEL | SAMPLE_WAKER);
	if (!record)
		return 0;
	describe_wait(record, now, (struct wait_length){0}, 0);
	record->queued_ns = futex;
	describe_sample(record, task, true);
	walk_interpreters(&claim.sampling, &release_walks);
	finish_wait_stack(&claim, cpu);
	return 0;
}
