/* The sampler's entry for each type of program. The attachment's cookie is the event's number. */
#pragma once

#include "sampler.bpf.h"

static __always_inline const volatile struct event_settings *settings_of(__u64 event)
{
	return &settings.events[at_most(event, EVENT_MAX - 1)];
}

static __always_inline bool is_idle(const struct task_struct *task)
{
	return !task->pid;
}

/* The idle task belongs to no pid namespace but the first. */
static __always_inline bool idle_is_target(void)
{
	return settings.target_machine && settings.idle != IDLE_NONE && !shared.pid_level;
}

/* Interrupts, and the softirqs that follow them, run on a stack that is not the task's. */
static __always_inline bool is_serving_interrupt(struct task_struct *task, __u64 sp)
{
	return sp < (__u64)BPF_CORE_READ(task, stack) || sp > (__u64)user_registers(task);
}

/* Returns 0, so that the kernel writes no sample of its own. */
SEC("perf_event")
int on_overflow(struct overflow_context *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 event = bpf_get_attach_cookie(context);
	struct claim claim;

	if (!is_idle(task) ? !is_target(task)
			   : !idle_is_target() || (settings.idle == IDLE_INTERRUPTS &&
						   !is_serving_interrupt(task, context->sp)))
		return 0;
	if (!begin_sample(&claim, context, event,
			  interrupted_kernel(context) ? SAMPLE_IN_KERNEL : 0))
		return 0;
	describe_sample(&claim.sampling.scratch->record, task, !settings_of(event)->no_stack);
	finish_sample(&claim);
	return 0;
}

/* The kernel applies no rate to a program on a tracepoint or probe. */
static __always_inline bool is_due(struct lane_counts *counts,
				   const volatile struct event_settings *event)
{
	__u64 now;

	if (event->interval_ns) {
		now = bpf_ktime_get_ns();
		if (now < counts->next_due)
			return false;
		counts->next_due = now + event->interval_ns;
		return true;
	}
	if (++counts->next_due < event->period)
		return false;
	counts->next_due = 0;
	return true;
}

/* Returns 1: a 0 would hide the hit from every other user of perf. */
static __always_inline int sample_hit(void *context, __u32 flags)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 event = bpf_get_attach_cookie(context);
	const volatile struct event_settings *chosen = settings_of(event);
	struct claim claim;

	if (!(is_idle(task) ? idle_is_target() : is_target(task)) ||
	    !begin_sample(&claim, context, event, flags))
		return 1;
	if (!is_due(claim.counts, chosen)) {
		let_go(&claim);
		return 1;
	}
	claim.sampling.scratch->fields_size = chosen->fields_size;
	describe_sample(&claim.sampling.scratch->record, task, !chosen->no_stack);
	finish_sample(&claim);
	return 1;
}

SEC("tracepoint")
int on_tracepoint(void *context)
{
	return sample_hit(context, SAMPLE_IN_KERNEL);
}

SEC("kprobe")
int on_kprobe(void *context)
{
	return sample_hit(context, SAMPLE_IN_KERNEL);
}

SEC("kprobe")
int on_uprobe(void *context)
{
	return sample_hit(context, 0);
}
