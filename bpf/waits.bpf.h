/*
 * Off-CPU time. A wait is two samples: the stack when the thread leaves its CPU, and a bare record
 * when it is back. Where threads switch very often, most waits are only measured, and their time
 * is added to the next sample from the same place: the same thread, instruction and stack
 * pointer. So totals stay exact. A sweep finds the stack of such a wait if it turns out long.
 */
#pragma once

#include "sampler.bpf.h"

/* Rates are counted in windows of 2^24 ns, about 17 ms. */
#define WINDOW_SHIFT 24
#define THREAD_WAITS_PER_WINDOW 16
#define CPU_SAMPLES_PER_WINDOW 96
#define CPU_SAMPLES_MAX (4 * CPU_SAMPLES_PER_WINDOW)
/* A place is sampled again once it has gathered this much time, doubled for each level of load. */
#define BACKLOG_NS (NS_PER_S / 1000)
#define LOAD_LEVELS 10
#define PLACES 4
/* The sweep leaves a younger wait alone: it would be over before its stack is read. */
#define SWEEP_AGE_NS (5 * NS_PER_S / 1000)

struct rate {
	__u32 window, count, previous_count;
	__u32 load_level; /* of a CPU */
};

struct place {
	__u64 signature;
	__u64 blocked_ns, queued_ns; /* of the waits since its last sample */
};

struct thread_wait {
	struct rate rate;
	__u32 timed; /* the open wait has a sample, and so needs an end */
	__u8 place, next_place;
	bool running; /* set a little before the task's own on_cpu */
	__u64 since;  /* 0 while it runs, and for a wait whose beginning was not seen */
	__u64 woken;
	__u64 epoch;
	struct place places[PLACES];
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
		atomic_add(&shared.no_lane[settings.wait_event % EVENT_MAX], 1);
	return wait;
}

/* True if a new window has begun. */
static __always_inline bool advance(struct rate *rate, __u64 now)
{
	__u32 window = now >> WINDOW_SHIFT, passed = window - rate->window;

	if (!passed)
		return false;
	rate->previous_count = passed == 1 ? rate->count : 0;
	rate->load_level = passed < LOAD_LEVELS ? rate->load_level : 0;
	rate->window = window;
	rate->count = 0;
	return true;
}

static __always_inline void follow_load(struct rate *cpu, __u64 now)
{
	if (!advance(cpu, now))
		return;
	if (cpu->previous_count > CPU_SAMPLES_PER_WINDOW)
		cpu->load_level += cpu->load_level < LOAD_LEVELS;
	else if (cpu->previous_count < CPU_SAMPLES_PER_WINDOW / 2)
		cpu->load_level -= cpu->load_level > 0;
}

static __always_inline __u32 task_state(const struct task_struct *task)
{
	const struct task_struct___before_5_14 *old = (const void *)task;

	if (COMPATIBLE && bpf_core_field_exists(old->state))
		return BPF_CORE_READ(old, state);
	return FIELD(task, __state);
}

static __always_inline __u32 wait_flags(const struct task_struct *task, bool preempted)
{
	if (preempted || !task_state(task))
		return SAMPLE_WAIT_BEGIN | SAMPLE_WAIT_RUNNABLE;
	return SAMPLE_WAIT_BEGIN |
	       (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? SAMPLE_WAIT_IO : 0);
}

/* A thread is preempted anywhere, so all of those count as one place. */
static __always_inline __u64 signature_of(struct task_struct *task, __u32 flags)
{
	const struct pt_regs *regs = user_registers(task);

	if (flags & SAMPLE_WAIT_RUNNABLE)
		return flags;
	return (program_counter(regs) * 0x9e3779b97f4a7c15 + FIELD(regs, sp)) * 0x9e3779b97f4a7c15 +
	       task_state(task) + flags + interpreted_place();
}

static __always_inline struct place *place_of(struct thread_wait *wait)
{
	return &wait->places[at_most(wait->place, PLACES - 1)];
}

/* Chooses the wait's place, and tells whether the wait needs a sample of its own. */
static __always_inline bool needs_sample(struct thread_wait *wait, const struct rate *cpu,
					 __u64 signature)
{
	const struct place *place;

	for (int i = 0; i < PLACES; i++) {
		if (wait->places[i].signature == signature)
			wait->place = i;
	}
	if (cpu->count >= CPU_SAMPLES_MAX)
		return false;
	place = place_of(wait);
	if (place->signature != signature) {
		wait->place = wait->next_place++ % PLACES;
		place_of(wait)->signature = signature;
		return true;
	}
	if (!cpu->load_level && wait->rate.count <= THREAD_WAITS_PER_WINDOW &&
	    wait->rate.previous_count <= THREAD_WAITS_PER_WINDOW)
		return true;
	return place->blocked_ns + place->queued_ns >= BACKLOG_NS << cpu->load_level;
}

static __always_inline void begin_wait(void *context, struct task_struct *task, bool preempted,
				       __u64 now)
{
	__u32 zero = 0, flags = wait_flags(task, preempted);
	struct rate *cpu = bpf_map_lookup_elem(&cpu_wait_rates, &zero);
	struct thread_wait *wait = get_wait(task);
	struct ring_record *record;
	struct place *place;
	struct claim claim;

	if (!wait || !cpu)
		return;
	wait->running = false;
	wait->since = now;
	wait->woken = flags & SAMPLE_WAIT_RUNNABLE ? now : 0;
	wait->timed = false;
	wait->epoch = shared.wait_epoch;
	follow_load(cpu, now);
	advance(&wait->rate, now);
	wait->rate.count++;
	if (!needs_sample(wait, cpu, signature_of(task, flags)) ||
	    !begin_sample(&claim, context, settings.wait_event, SAMPLE_IN_KERNEL | flags)) {
		/* Every CPU would write to this line otherwise. */
		if (!shared.sweep_wanted)
			shared.sweep_wanted = true;
		return;
	}
	cpu->count++;
	place = place_of(wait);
	record = &claim.sampling.scratch->record;
	record->blocked_ns = place->blocked_ns;
	record->queued_ns = place->queued_ns;
	describe_sample(record, task, true);
	if (!finish_sample(&claim))
		return;
	wait->timed = true;
	place->blocked_ns = place->queued_ns = 0;
}

static __always_inline void end_wait(void *context, const struct task_struct *task,
				     struct thread_wait *wait, __u64 now)
{
	__u64 since = wait->since,
	      queued = wait->woken && wait->woken < now ? now - wait->woken : 0;
	struct ring_record *record;
	struct claim claim;

	wait->running = true;
	wait->since = wait->woken = 0;
	if (!wait->timed) {
		if (since && since + queued <= now) {
			place_of(wait)->blocked_ns += now - since - queued;
			place_of(wait)->queued_ns += queued;
		}
		return;
	}
	wait->timed = false;
	if (!begin_sample(&claim, context, settings.wait_event, SAMPLE_WAIT_END))
		return;
	record = &claim.sampling.scratch->record;
	record->tid = visible_tid(task);
	record->time = bpf_ktime_get_ns();
	record->queued_ns = queued;
	finish_sample(&claim);
}

/* A sweep may have marked a new thread just as it first ran. That wait must not outlive it. */
static __always_inline void forget_thread(void *context, const struct task_struct *task)
{
	struct thread_wait *wait = find_wait(task);
	__u64 key = (__u64)task;

	if (!wait)
		return;
	if (wait->timed)
		end_wait(context, task, wait, 0);
	bpf_map_delete_elem(&thread_waits, &key);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	const struct task_struct *next = (const struct task_struct *)arguments[2];
	struct task_struct *task = current_task();
	struct thread_wait *ending;
	__u64 now = 0;

	if (!shared.sampling)
		return 0;
	ending = find_wait(next);
	if (ending) {
		now = bpf_ktime_get_ns();
		end_wait(arguments, next, ending, now);
	}
	if (task_state(task) & TASK_DEAD)
		forget_thread(arguments, task);
	else if (is_target(task))
		begin_wait(arguments, task, arguments[0], now ?: bpf_ktime_get_ns());
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(const __u64 *arguments)
{
	struct thread_wait *wait = find_wait((const struct task_struct *)arguments[0]);

	if (wait && (wait->since || wait->timed) && !wait->woken)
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

/* Gives a sample to a wait that has none. The record tells how long it has lasted, if that is
 * known. */
static __always_inline bool adopt_wait(const struct task_struct *task, struct ring_record *record)
{
	struct thread_wait *wait = task->on_cpu ? NULL : get_wait(task);
	__u64 since = wait ? wait->since : 0;

	if (!wait || wait->running || (wait->timed && wait->epoch == shared.wait_epoch))
		return false;
	if (since + SWEEP_AGE_NS > record->time) {
		shared.sweep_wanted = true;
		return false;
	}
	record->blocked_ns = since && !wait->timed ? record->time - since : 0;
	record->queued_ns = 0;
	wait->epoch = shared.wait_epoch;
	set_at_once(&wait->timed);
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
	/* All of this comes first, so that the wait's end is the later record. */
	describe_progress(&blocked->progress, task);
	describe_sample(&blocked->record, task, true);
	if (!adopt_wait(task, &blocked->record))
		return 0;
	size = bpf_get_task_stack(task, blocked->kernel_stack, sizeof(blocked->kernel_stack), 0);
	blocked->kernel_stack_size = size > 0 ? size : 0;
	if (size < 0)
		blocked->record.flags |= SAMPLE_UNREADABLE;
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
	progress.timed = wait->timed;
	bpf_seq_write(context->meta->seq, &progress, sizeof(progress));
	return 0;
}
