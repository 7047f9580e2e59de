/* The sampler: numbers a sample, fills it in, and writes it to one of the CPU's twin rings. */
#pragma once

#include "stack.bpf.h"
#include "task.bpf.h"

#define LANES_PER_CPU_MAX 4

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct lane);
} lanes SEC(".maps");

static __always_inline struct lane *claim_lane(__u32 *index)
{
	for (__u32 i = 0; i < LANES_PER_CPU_MAX && i < settings.lanes_per_cpu; i++) {
		struct lane *lane;

		*index = bpf_get_smp_processor_id() * settings.lanes_per_cpu + i;
		lane = bpf_map_lookup_elem(&lanes, index);
		if (lane && __sync_val_compare_and_swap(&lane->holders, 0, 1) == 0)
			return lane;
	}
	return NULL;
}

/* The end of an exit and the middle of an exec have no user stack, like a kernel thread. */
static __always_inline void describe_user_context(struct ring_record *record,
						  struct task_struct *task)
{
	const struct mm_struct *mm = user_memory(task);
	const struct pt_regs *regs = user_registers(task);
	const struct space *space = find_space(mm);

	record->flags = 0;
	record->space = space ? space->id : 0;
	record->generation = space ? space->generation : 0;
	/* Workers that the kernel starts inside a process have never been in user mode. */
	if (!mm || (task->flags & (PF_EXITING | PF_IO_WORKER)) || !regs->ip ||
	    ((!space || space->loading) && BPF_CORE_READ_BITFIELD_PROBED(task, in_execve)))
		return;
	record->flags = SAMPLE_USER | (is_32_bit(regs) ? SAMPLE_32_BIT : 0);
	record->initial_sp = mm->start_stack;
	copy_registers(record->registers, regs);
}

static __always_inline void describe_sample(struct ring_record *record)
{
	struct task_struct *task = bpf_get_current_task_btf();

	record->pid = visible_pid(task);
	record->tid = visible_tid(task);
	bpf_get_current_comm(record->comm, sizeof(record->comm));
	bpf_core_read(record->process_name, COMM_SIZE, &task->group_leader->comm);
	record->cgroup = task->cgroups->dfl_cgrp->kn->id;
	record->label_cgroup = 0;
	if (settings.label_hierarchy)
		record->label_cgroup = cgroup_id(task_cgroup(task, settings.label_hierarchy));
	describe_user_context(record, task);
	/* After the generation, so that the mapping which raised it is the older record. */
	record->time = bpf_ktime_get_ns();
}

static __always_inline void copy_kernel_stack(const struct sampling *sampling)
{
	const __u32 capacity = KERNEL_DEPTH_MAX * sizeof(__u64);
	struct ring_section *section = make_room(sampling, capacity);
	long size = section ? bpf_get_stack(sampling->context, section + 1, capacity, 0) : 0;

	if (size > 0)
		commit_section(sampling->scratch, section, SECTION_KERNEL_STACK, size, 0);
}

/* The numbered record goes last, so that a sample exists only once it is whole. */
static long write_sample(__u32 attempt, struct sampling *sampling)
{
	struct scratch *scratch = sampling->scratch;

	scratch->ring ^= attempt;
	scratch->used = 0;
	scratch->refused = false;
	scratch->record.chunks = 0;
	if (scratch->record.flags & SAMPLE_IN_KERNEL)
		copy_kernel_stack(sampling);
	if ((scratch->record.flags & (SAMPLE_USER | SAMPLE_32_BIT)) == SAMPLE_USER)
		copy_user_stacks(sampling);
	return write_record(sampling, RING_SAMPLE);
}

static __always_inline void take_sample(void *context, __u64 event, bool in_kernel)
{
	struct sampling sampling = {context, NULL};
	struct lane_counts *counts;
	struct scratch *scratch;
	struct lane *lane;
	__u32 index = 0;

	if (event >= EVENT_MAX || !is_target(bpf_get_current_task_btf()))
		return;
	lane = claim_lane(&index);
	sampling.scratch = scratch = bpf_map_lookup_elem(&scratches, &index);
	if (!lane || !scratch) {
		__sync_fetch_and_add(&shared.no_lane[event], 1);
		return;
	}
	counts = &lane->events[event];
	counts->taken++;
	scratch->record.event = event;
	scratch->record.lane = index;
	scratch->record.sequence = counts->written;
	describe_sample(&scratch->record);
	if (in_kernel)
		scratch->record.flags |= SAMPLE_IN_KERNEL;
	scratch->ring = 2 * bpf_get_smp_processor_id() + (shared.active_ring & 1);
	/* A ring that is being read refuses; its twin then takes the sample. */
	bpf_loop(2, write_sample, &sampling, 0);
	if (scratch->refused)
		counts->dropped++;
	else
		counts->written++;
	barrier();
	lane->holders = 0;
}

/* Returns 0, so that the kernel writes no sample of its own. */
SEC("perf_event")
int on_overflow(struct overflow_context *context)
{
	take_sample(context, bpf_get_attach_cookie(context), interrupted_kernel(context));
	return 0;
}
