/*
 * Gives stacks to the open waits that have none. The first iterator lists them, user space reads
 * their stacks, and the second iterator adopts those whose threads have not run meanwhile. Any
 * other wait has ended as if there had been no sweep.
 */
#pragma once

#include "waits/state.bpf.h"

/* A younger wait is left alone, since it will likely be over before its stack is read. */
#define SWEEP_AGE_NS (5 * NS_PER_S / 1000)
/* With a resume hook a wait gets its stack when it ends, so a sweep lists only long waits. */
#define SWEEP_AGE_WITH_HOOK_NS (50 * NS_PER_S / 1000)

/* Returns the open wait of a thread that is off its CPU, and opens one if need be. May be NULL. */
static __always_inline struct thread_wait *open_wait_of(const struct task_struct *task,
							bool has_run, __u64 now)
{
	struct thread_wait *wait = find_wait(task);
	__u32 flags = wait_flags(task, false);

	if (wait && wait->since)
		return wait;
	if (!has_run)
		return wait ? NULL : add_first_wait(task);
	if ((task->flags & PF_EXITING) || !is_target(task))
		return NULL;
	/* After sampling stops, a wait is opened only for a thread blocked since the start. */
	if (!shared.sampling && (wait || !shared.before_first_sweep))
		return NULL;
	if (!wait) {
		wait = add_wait(task, shared.before_first_sweep ? shared.waits_start : now, flags);
		shared.untracked_waits += !wait;
		return wait;
	}
	/* The entry has no open wait: the thread is resuming, or was no target when it blocked. */
	barrier();
	if (wait->resumed + SWEEP_AGE_WITH_HOOK_NS > now)
		return NULL;
	wait->woken = flags & SAMPLE_WAIT_RUNNABLE ? now : 0;
	wait->flags = flags;
	wait->sample_period = 1;
	wait->has_stack = wait->wakeup_sent = false;
	wait->since = now;
	return wait;
}

static __always_inline bool needs_listing(const struct thread_wait *wait, __u64 now)
{
	__u64 since = wait->since, age = SWEEP_AGE_NS;
	bool is_open = is_open_in_user_space(wait, since);

	if (is_open && wait->epoch != shared.wait_epoch)
		return true;
	/* A woken thread that gets no CPU is listed again, or it would seem to be still asleep. */
	if (is_open && (wait->sample_period == 1 || wait->adopted == since))
		return wait->woken > since && !wait->wakeup_sent &&
		       wait->woken + SWEEP_AGE_WITH_HOOK_NS < now;
	if (shared.has_resume_hook) {
		age = threshold_ns(at_most(wait->load_level, LOAD_LEVEL_MAX));
		age = age > SWEEP_AGE_WITH_HOOK_NS ? age : SWEEP_AGE_WITH_HOOK_NS;
	}
	if (since + age <= now || since == shared.waits_start || !shared.sampling)
		return true;
	want_sweep();
	return false;
}

/* Lists the waits. User space reads the user stacks, which are too large for an iterator. */
SEC("iter/task")
int sweep(struct bpf_iter__task *context)
{
	struct record_buffer *buffer = record_buffer_of(BUFFER_SWEEP);
	struct task_struct *task = context->task;
	struct blocked_thread *blocked;
	struct thread_wait *wait;
	__u64 switches, now;
	long size = 0;

	if (!task || !buffer)
		return 0;
	/* The switch count is read first. All that is read below is valid while it is unchanged. */
	switches = switches_of(task);
	if (READ_ONCE(task->on_cpu))
		return 0;
	now = bpf_ktime_get_ns();
	wait = open_wait_of(task, switches, now);
	if (!wait || !needs_listing(wait, now))
		return 0;
	blocked = &buffer->blocked;
	blocked->record.flags = wait->flags | SAMPLE_WAIT_BEGIN | SAMPLE_WAIT_FOUND;
	blocked->record.event = settings.wait_event;
	describe_sample(&blocked->record, task, switches);
	if (switches)
		size = bpf_get_task_stack(task, blocked->kernel_stack,
					  sizeof(blocked->kernel_stack), 0);
	blocked->kernel_stack_size = size > 0 ? size : 0;
	if (size < 0)
		blocked->record.flags |= SAMPLE_UNREADABLE;
	blocked->thread_pointer = thread_pointer(task);
	wait->listed_switches = switches;
	blocked->serial = wait->serial = ++shared.last_serial;
	bpf_seq_write(context->meta->seq, blocked,
		      offsetof(struct blocked_thread, kernel_stack) +
			      at_most(blocked->kernel_stack_size, sizeof(blocked->kernel_stack)));
	return 0;
}

/* Adopts the listed waits that are still open. After timing stops, it sums all open waits. */
SEC("iter/task")
int recount(struct bpf_iter__task *context)
{
	const struct task_struct *task = context->task;
	struct thread_wait *wait = find_wait(task);
	__u64 since = wait ? READ_ONCE(wait->since) : 0;
	struct adopted_wait adopted;
	struct wait_length length;

	if (!task || !wait || !since)
		return 0;
	adopted.time = bpf_ktime_get_ns();
	length = length_of(wait, since, adopted.time);
	if (!shared.timing_waits) {
		shared.open_wait_ns += length.blocked_ns + length.queued_ns;
		return 0;
	}
	adopted.serial = wait->serial;
	if (adopted.serial < shared.first_serial_read || adopted.serial > shared.last_serial_read ||
	    READ_ONCE(task->on_cpu) || switches_of(task) != wait->listed_switches)
		return 0;
	if (!is_open_in_user_space(wait, since))
		wait->tid = visible_tid(task);
	wait->epoch = shared.wait_epoch;
	wait->wakeup_sent = length.queued_ns;
	wait->adopted = since;
	set_with_barrier(&wait->fence);
	if (READ_ONCE(wait->since) != since)
		return 0;
	adopted.wait_id = since;
	adopted.blocked_ns = length.blocked_ns;
	adopted.queued_ns = length.queued_ns;
	bpf_seq_write(context->meta->seq, &adopted, sizeof(adopted));
	return 0;
}
