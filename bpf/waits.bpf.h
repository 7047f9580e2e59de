/*
 * Off-CPU time. A wait is two samples: the stack when the thread leaves its CPU, and a bare record
 * when it is back. Where threads switch very often, one wait in N is taken, at random, and weighs
 * N times its length. A long wait that was passed over would make that estimate erratic, so a
 * sweep finds those that are still open, and they count exactly from then on.
 */
#pragma once

#include "sampler.bpf.h"

/* Rates are counted in windows of 2^24 ns, about 17 ms. */
#define WINDOW_SHIFT 24
#define THREAD_WAITS_PER_WINDOW 32
#define CPU_WAITS_PER_WINDOW 96
/* The sweep leaves a younger wait alone: it would be over before its stack is read. */
#define SWEEP_AGE_NS (5 * NS_PER_S / 1000)

struct rate {
	__u32 window, count, previous_count;
};

struct thread_wait {
	struct rate rate;
	__u32 weight; /* of the open wait; 0 if none is being timed */
	__u64 since;
	__u64 woken;
	__u64 epoch;
};

/* By task_struct. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, struct thread_wait);
} thread_waits SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct rate);
} cpu_wait_rates SEC(".maps");

static __always_inline struct thread_wait *find_wait(const struct task_struct *task)
{
	__u64 key = (__u64)task;

	return bpf_map_lookup_elem(&thread_waits, &key);
}

static __always_inline struct thread_wait *get_wait(const struct task_struct *task)
{
	struct thread_wait *wait = find_wait(task), fresh = {0};
	__u64 key = (__u64)task;

	if (wait)
		return wait;
	bpf_map_update_elem(&thread_waits, &key, &fresh, BPF_NOEXIST);
	wait = find_wait(task);
	if (!wait)
		__sync_fetch_and_add(&shared.no_lane[settings.wait_event % EVENT_MAX], 1);
	return wait;
}

/* Counts one more. Returns N with a chance of 1 in N, and else 0. N depends only on the past. */
static __always_inline __u32 thin_out(struct rate *rate, __u64 now, __u32 budget)
{
	__u32 window = now >> WINDOW_SHIFT, recent, one_in;

	if (window != rate->window)
		*rate = (struct rate){window, 0, window == rate->window + 1 ? rate->count : 0};
	rate->count++;
	recent = rate->count > rate->previous_count ? rate->count : rate->previous_count;
	one_in = (recent + budget - 1) / budget;
	return one_in == 1 || bpf_get_prandom_u32() % one_in == 0 ? one_in : 0;
}

static __always_inline __u32 wait_flags(const struct task_struct *task, bool preempted)
{
	if (preempted || !task->__state)
		return SAMPLE_WAIT_BEGIN | SAMPLE_WAIT_RUNNABLE;
	return SAMPLE_WAIT_BEGIN |
	       (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? SAMPLE_WAIT_IO : 0);
}

static __always_inline void begin_wait(void *context, struct task_struct *task, bool preempted)
{
	__u32 zero = 0, weight;
	struct rate *cpu_rate = bpf_map_lookup_elem(&cpu_wait_rates, &zero);
	struct thread_wait *wait = get_wait(task);
	struct claim claim;

	if (!wait || !cpu_rate)
		return;
	wait->since = bpf_ktime_get_ns();
	wait->woken = 0;
	wait->weight = 0;
	wait->epoch = shared.wait_epoch;
	weight = thin_out(&wait->rate, wait->since, THREAD_WAITS_PER_WINDOW);
	if (weight)
		weight *= thin_out(cpu_rate, wait->since, CPU_WAITS_PER_WINDOW);
	if (weight != 1 && !shared.sweep_wanted)
		shared.sweep_wanted = true;
	if (!weight || !begin_sample(&claim, context, settings.wait_event,
				     SAMPLE_IN_KERNEL | wait_flags(task, preempted)))
		return;
	claim.sampling.scratch->record.weight = weight;
	describe_sample(&claim.sampling.scratch->record, task, true);
	if (finish_sample(&claim))
		wait->weight = weight;
}

static __always_inline void end_wait(void *context, const struct task_struct *task)
{
	struct thread_wait *wait = find_wait(task);
	struct ring_record *record;
	struct claim claim;

	if (!wait || !wait->weight)
		return;
	wait->weight = 0;
	if (!begin_sample(&claim, context, settings.wait_event, SAMPLE_WAIT_END))
		return;
	record = &claim.sampling.scratch->record;
	record->tid = visible_tid(task);
	record->time = bpf_ktime_get_ns();
	record->weight = wait->woken ? record->time - wait->woken : 0;
	finish_sample(&claim);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 key = (__u64)task;

	if (!shared.sampling)
		return 0;
	end_wait(arguments, (const struct task_struct *)arguments[2]);
	if (task->__state & TASK_DEAD)
		bpf_map_delete_elem(&thread_waits, &key);
	else if (is_target(task))
		begin_wait(arguments, task, arguments[0]);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(const __u64 *arguments)
{
	struct thread_wait *wait = find_wait((const struct task_struct *)arguments[0]);

	if (wait && wait->weight && !wait->woken)
		wait->woken = bpf_ktime_get_ns();
	return 0;
}

static __always_inline void describe_progress(struct thread_progress *progress,
					      const struct task_struct *task)
{
	progress->tid = visible_tid(task);
	progress->running = task->on_cpu;
	progress->switches = task->nvcsw + task->nivcsw;
}

/* Takes over the timing of a wait that is not being timed exactly. */
static __always_inline bool adopt_wait(const struct task_struct *task, __u64 now)
{
	struct thread_wait *wait = task->on_cpu ? NULL : get_wait(task);

	if (!wait || (wait->weight == 1 && wait->epoch == shared.wait_epoch))
		return false;
	if (wait->since + SWEEP_AGE_NS > now) {
		shared.sweep_wanted = true;
		return false;
	}
	wait->epoch = shared.wait_epoch;
	__sync_lock_test_and_set(&wait->weight, 1);
	return true;
}

/* The user stack is left to user space: this cannot write as much as a stack at once. */
SEC("iter/task")
int sweep(struct bpf_iter__task *context)
{
	struct draft *draft = draft_of(DRAFT_SWEEP);
	struct task_struct *task = context->task;
	struct blocked_thread *blocked;
	long size;

	if (!task || !draft || (task->flags & PF_EXITING) || task->on_cpu || !is_target(task))
		return 0;
	blocked = &draft->blocked;
	blocked->record.flags = wait_flags(task, false) | SAMPLE_WAIT_FOUND;
	blocked->record.event = settings.wait_event;
	blocked->record.weight = 1;
	/* All of this comes first, so that the wait's end is the later record. */
	describe_progress(&blocked->progress, task);
	describe_sample(&blocked->record, task, true);
	if (!adopt_wait(task, blocked->record.time))
		return 0;
	size = bpf_get_task_stack(task, blocked->kernel_stack, sizeof(blocked->kernel_stack), 0);
	blocked->kernel_stack_size = size > 0 ? size : 0;
	blocked->thread_pointer = thread_pointer(task);
	bpf_seq_write(context->meta->seq, blocked,
		      offsetof(struct blocked_thread, kernel_stack) +
			      at_most(blocked->kernel_stack_size, sizeof(blocked->kernel_stack)));
	return 0;
}

/* Tells which threads have run since the sweep, and so may have changed their stacks. */
SEC("iter/task")
int recount(struct bpf_iter__task *context)
{
	const struct task_struct *task = context->task;
	const struct thread_wait *wait = find_wait(task);
	struct thread_progress progress;

	if (!task || !wait)
		return 0;
	describe_progress(&progress, task);
	progress.timed = wait->weight != 0;
	bpf_seq_write(context->meta->seq, &progress, sizeof(progress));
	return 0;
}
