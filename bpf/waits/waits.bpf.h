/*
 * Off-CPU time. Every wait of a target is measured. Most are two records: the stack when the thread
 * leaves its CPU, and a bare one when it is back.
 *
 * Where that would cost too much, the choice is put off until the thread is back and the wait's
 * length is known. The stack is still the same then, since the thread has not run. A kernel with no
 * hook at that moment gets a random choice at the beginning. See bpf/waits/choice.bpf.h for both.
 */
#pragma once

#include "waits/sweep.bpf.h"

struct cpu_waits {
	__u64 busy_until;
	__u64 task; /* the task that this CPU was last seen to switch to */
	/* The wait that the switch ended. `weight_ns` is 0 unless its stack is still to be copied.
	 */
	__u64 since, weight_ns;
	struct wait_length length;
	__u32 flags;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_waits);
} cpu_waits SEC(".maps");

static __always_inline struct cpu_waits *waits_here(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&cpu_waits, &only);
}

static __always_inline void count_dropped_wait(void)
{
	atomic_add(&shared.no_lane[settings.wait_event % EVENT_MAX], 1);
}

/* User space compares this total with the weights it receives, and reports the rest as lost. */
static __always_inline void count_weight(__u64 weight_ns)
{
	__u32 first = bpf_get_smp_processor_id() * settings.lanes_per_cpu;
	struct lane *lane = bpf_map_lookup_elem(&lanes, &first);

	if (lane)
		lane->waited_ns += weight_ns;
}

static __always_inline struct ring_record *begin_wait_record(struct claim *claim, void *context,
							     __u32 flags)
{
	if (!begin_sample(claim, context, settings.wait_event, flags))
		return NULL;
	/* This is tested with the lane held: user space clears it, then waits for free lanes. */
	if (!shared.timing_waits) {
		release_lane(claim);
		return NULL;
	}
	claim->lane->wait_records++;
	claim->sampling.scratch->stack_budget = settings.stack_limit;
	return &claim->sampling.scratch->record;
}

static __always_inline void describe_wait(struct ring_record *record, __u64 since,
					  struct wait_length length, __u64 weight_ns)
{
	record->wait_id = since;
	record->blocked_ns = length.blocked_ns;
	record->queued_ns = length.queued_ns;
	record->weight_ns = weight_ns;
}

static __always_inline bool finish_wait_stack(struct claim *claim, struct cpu_waits *cpu)
{
	const struct scratch *scratch = claim->sampling.scratch;
	bool written = finish_sample(claim);

	/* No other wait's record can take the lane meanwhile, since this CPU cannot switch. */
	spend_budget(&cpu->busy_until, scratch->record.time,
		     settings.stack_limit - scratch->stack_budget);
	return written;
}

/* Sets the wait's `sample_period`, and returns whether its stack is to be copied now. */
static __always_inline bool choose_at_beginning(struct thread_wait *wait, __u64 now)
{
	__u32 sample_period;

	wait->sample_period = 1;
	if (!waits_often(&wait->history, now) && !wait->load_level)
		return true;
	if (shared.has_resume_hook) {
		want_sweep();
		return false;
	}
	sample_period = period_for_next_wait(&wait->history, wait->load_level);
	if (sample_period > 1)
		want_sweep();
	wait->sample_period = bpf_get_prandom_u32() % sample_period ? 0 : sample_period;
	return wait->sample_period;
}

/*
 * Handles a thread that leaves its CPU although no hook saw its last wait end. Counting a drop
 * makes user space check all open waits again, so that this one does not seem to last for ever.
 */
static __always_inline void drop_unended_wait(const struct thread_wait *wait, __u64 now)
{
	struct wait_length length;

	if (!wait || !wait->since)
		return;
	length = length_of(wait, wait->since, now);
	count_weight((length.blocked_ns + length.queued_ns) * wait->sample_period);
	count_dropped_wait();
}

static __always_inline void begin_wait(void *context, struct cpu_waits *cpu,
				       struct task_struct *task, bool preempted, __u64 now)
{
	struct thread_wait *wait = find_wait(task) ?: add_wait(task, 0, 0);
	__u32 flags = wait_flags(task, preempted);
	struct ring_record *record;
	struct claim claim;

	if (!wait) {
		count_dropped_wait();
		return;
	}
	drop_unended_wait(wait, now);
	wait->since = now;
	wait->woken = flags & SAMPLE_WAIT_RUNNABLE ? now : 0;
	wait->epoch = shared.wait_epoch;
	wait->serial = 0;
	wait->flags = flags;
	wait->load_level = shared_level(wait, load_level(cpu->busy_until, now));
	wait->has_stack = wait->wakeup_sent = false;
	if (!choose_at_beginning(wait, now))
		return;
	record = begin_wait_record(&claim, context, SAMPLE_IN_KERNEL | SAMPLE_WAIT_BEGIN | flags);
	if (record) {
		describe_sample(record, task, true);
		describe_wait(record, now, (struct wait_length){record->time - now, 0}, 0);
		/* The tid is saved, since an exec by another thread may change it meanwhile. */
		wait->tid = record->tid;
		walk_interpreters(&claim.sampling, &switch_walks);
		wait->has_stack = finish_wait_stack(&claim, cpu);
	}
	if (!wait->has_stack)
		want_sweep();
}

/* A thread that has yet to run has no stack to copy, so this one record is always affordable. */
static __always_inline void send_first_wait(void *context, const struct task_struct *task,
					    __u64 since, struct wait_length length)
{
	struct ring_record *record;
	struct claim claim;

	count_weight(length.queued_ns);
	record = begin_wait_record(&claim, context,
				   SAMPLE_WAIT_BEGIN | SAMPLE_WAIT_END | SAMPLE_WAIT_RUNNABLE);
	if (!record)
		return;
	describe_wait(record, since, length, length.queued_ns);
	describe_sample(record, (struct task_struct *)task, false);
	finish_sample(&claim);
}

static __always_inline void end_wait(void *context, struct cpu_waits *cpu,
				     const struct task_struct *task, struct thread_wait *wait,
				     __u64 now)
{
	__u64 since = wait->since, weight;
	struct wait_length length = length_of(wait, since, now);
	struct ring_record *record;
	struct claim claim;

	wait->resumed = now;
	barrier();
	wait->since = 0;
	if (!since)
		return;
	/* With the barrier, either the sweep sees the wait end, or this hook sees it adopted. */
	if (wait->serial)
		set_with_barrier(&wait->fence);
	if (!FIELD(task, nvcsw) && !FIELD(task, nivcsw) && !is_open_in_user_space(wait, since)) {
		send_first_wait(context, task, since, length);
		return;
	}
	weight = length.blocked_ns + length.queued_ns;
	if (shared.has_resume_hook && !is_open_in_user_space(wait, since)) {
		__u32 level = shared_level(wait, load_level(cpu->busy_until, now));

		/* The sleep has its weight already if it had a waker: see wakers.bpf.h. */
		if (settings.has_wakers && wait->weighed == since) {
			length.blocked_ns = wait->sleep_weight_ns;
			length.queued_ns =
				weigh_ended_wait(&wait->history, length.queued_ns, level);
			weight = length.blocked_ns + length.queued_ns;
		} else {
			weight = weigh_ended_wait(&wait->history, weight, level);
		}
		if (!weight)
			return;
		count_weight(weight);
		cpu->since = since;
		cpu->weight_ns = weight;
		cpu->length = length;
		cpu->flags = wait->flags;
		return;
	}
	note_length(&wait->history, weight);
	/* A sweep finds sampled and unsampled waits alike, so an adopted wait is not scaled up. */
	if (wait->adopted != since)
		weight *= wait->sample_period;
	count_weight(weight);
	if (!is_open_in_user_space(wait, since))
		return;
	record = begin_wait_record(&claim, context, SAMPLE_WAIT_END);
	if (!record)
		return;
	describe_wait(record, since, length, weight);
	record->tid = wait->tid;
	record->time = bpf_ktime_get_ns();
	finish_sample(&claim);
}

/*
 * Adds an entry for a wait whose beginning no hook saw: a thread's first wait, or, until the first
 * sweep is over, a wait that began before sampling did.
 */
static __always_inline struct thread_wait *find_or_add_wait(const struct task_struct *task,
							    bool is_woken)
{
	struct thread_wait *wait = find_wait(task);

	if (wait || task->on_cpu)
		return wait;
	if (!switches_of(task))
		return add_first_wait(task);
	if (!shared.before_first_sweep || !is_target(task))
		return NULL;
	return add_wait(task, shared.waits_start,
			is_woken ? blocked_flags(task) : SAMPLE_WAIT_RUNNABLE);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	const struct task_struct *next = (const struct task_struct *)arguments[2];
	struct task_struct *task = current_task();
	struct cpu_waits *cpu = waits_here();
	struct thread_wait *ending;
	__u64 now = 0, key = (__u64)task;

	if (!shared.timing_waits || !cpu)
		return 0;
	/* The kernel has skipped the hook that was to copy this stack. */
	if (cpu->weight_ns) {
		cpu->weight_ns = 0;
		count_dropped_wait();
	}
	cpu->task = (__u64)next;
	ending = find_or_add_wait(next, false);
	if (ending) {
		now = bpf_ktime_get_ns();
		end_wait(arguments, cpu, next, ending, now);
	}
	if (task_state(task) & TASK_DEAD) {
		drop_unended_wait(find_wait(task), bpf_ktime_get_ns());
		bpf_map_delete_elem(&thread_waits, &key);
	} else if (shared.sampling && is_target(task)) {
		begin_wait(arguments, cpu, task, arguments[0], now ?: bpf_ktime_get_ns());
	} else if (!shared.sampling && shared.before_first_sweep && is_target(task)) {
		/* Without an entry it would pass for a thread that has waited since the start. */
		add_wait(task, 0, 0);
	}
	return 0;
}

/* Runs in the thread that a switch has resumed, before that has left the scheduler. */
static __always_inline int copy_resumed_stack(void *context, void *walks)
{
	struct cpu_waits *cpu = waits_here();
	struct task_struct *task = current_task();
	struct ring_record *record;
	struct claim claim;
	__u64 weight;

	if (!shared.timing_waits || !cpu)
		return 0;
	/* Some kernels make a few switches that the other hook does not see. */
	if (cpu->task != (__u64)task) {
		struct thread_wait *wait = find_wait(task);

		cpu->task = (__u64)task;
		cpu->weight_ns = 0;
		if (wait)
			end_wait(context, cpu, task, wait, bpf_ktime_get_ns());
	}
	weight = cpu->weight_ns;
	if (!weight)
		return 0;
	cpu->weight_ns = 0;
	record = begin_wait_record(&claim, context,
				   SAMPLE_IN_KERNEL | SAMPLE_WAIT_BEGIN | SAMPLE_WAIT_END |
					   (cpu->flags & (SAMPLE_WAIT_IO | SAMPLE_WAIT_RUNNABLE)));
	if (!record)
		return 0;
	describe_wait(record, cpu->since, cpu->length, weight);
	describe_sample(record, task, true);
	walk_interpreters(&claim.sampling, walks);
	finish_wait_stack(&claim, cpu);
	return 0;
}

SEC("tp_btf/sched_exit_tp")
int on_resume(__u64 *arguments)
{
	return copy_resumed_stack(arguments, &resume_walks);
}

/* On kernels without sched_exit_tp, this kprobe on finish_task_switch() takes its place. */
SEC("kprobe")
int on_resume_probe(void *context)
{
	return copy_resumed_stack(context, &kprobe_walks);
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(const __u64 *arguments)
{
	struct thread_wait *wait = find_or_add_wait((const struct task_struct *)arguments[0], true);

	if (wait && wait->since && !wait->woken)
		wait->woken = bpf_ktime_get_ns();
	return 0;
}
