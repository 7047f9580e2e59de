/* The sampler: numbers a sample, fills it in, and writes it to one of the CPU's twin rings. */
#pragma once

#include "common/task.bpf.h"
#include "sampler/interpreted.bpf.h"
#include "sampler/stack.bpf.h"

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
		if (lane && try_lock(&lane->holders))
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
	const struct tracked_space *space = find_space(mm);

	record->space = space ? space->id : 0;
	record->generation = space ? space->generation : 0;
	/* Workers that the kernel starts inside a process have never been in user mode. */
	if (!mm || (FIELD(task, flags) & (PF_EXITING | PF_IO_WORKER)) || !program_counter(regs) ||
	    ((!space || space->loading) && BPF_CORE_READ_BITFIELD_PROBED(task, in_execve)))
		return;
	record->flags |= SAMPLE_USER | (is_32_bit(regs) ? SAMPLE_32_BIT : 0);
	record->initial_sp = FIELD(mm, start_stack);
	copy_registers(record->registers, regs);
}

/* The record's flags must be set already; this updates them. */
static __noinline void describe_sample(struct ring_record *record, struct task_struct *task,
				       bool with_stack)
{
	const struct task_struct *leader = FIELD(task, group_leader);

	record->pid = visible_pid(task);
	record->tid = visible_tid(task);
	bpf_core_read(record->comm, COMM_SIZE, &task->comm);
	bpf_core_read(record->process_name, COMM_SIZE, &leader->comm);
	record->cgroup = FIELD(task, cgroups, dfl_cgrp, kn, id);
	record->label_cgroup = 0;
	if (settings.label_hierarchy)
		record->label_cgroup = cgroup_id(task_cgroup(task, settings.label_hierarchy));
	if (with_stack)
		describe_user_context(record, task);
	else
		record->flags &= ~SAMPLE_IN_KERNEL;
	/* The time is read after the generation, so the mapping that raised it is always older. */
	record->time = bpf_ktime_get_ns();
}

static __always_inline void copy_kernel_stack(const struct sampling *sampling)
{
	const __u32 capacity = KERNEL_DEPTH_MAX * sizeof(__u64);
	struct ring_section *section = make_room(sampling, capacity);
	long size = section ? bpf_get_stack(sampling->context, section + 1, capacity, 0) : 0;

	if (size > 0)
		commit_section(sampling->scratch, section, SECTION_KERNEL_STACK, size, 0);
	else if (size < 0)
		sampling->scratch->record.flags |= SAMPLE_UNREADABLE;
}

/* A tracepoint program's context is the tracepoint's record. */
static __always_inline void copy_fields(const struct sampling *sampling)
{
	__u64 size = sampling->scratch->fields_size;
	struct ring_section *section = size ? make_room(sampling, size) : NULL;

	size = at_most(size, FIELDS_BYTES_MAX);
	if (section && !bpf_probe_read_kernel(section + 1, size, sampling->context))
		commit_section(sampling->scratch, section, SECTION_FIELDS, size, 0);
}

/* The numbered record goes last, so that a sample exists only once it is whole. */
static long write_sample(__u32 attempt, struct sampling *sampling)
{
	struct scratch *scratch = sampling->scratch;

	scratch->ring ^= attempt;
	scratch->used = 0;
	scratch->refused = false;
	scratch->record.chunks = 0;
	copy_fields(sampling);
	if (scratch->record.flags & SAMPLE_IN_KERNEL)
		copy_kernel_stack(sampling);
	if ((scratch->record.flags & (SAMPLE_USER | SAMPLE_32_BIT)) == SAMPLE_USER) {
		copy_labels(sampling);
		copy_interpreted_stack(sampling);
		copy_user_stacks(sampling);
	}
	return write_record(sampling, RING_SAMPLE);
}
PLAIN_LOOP(write_sample, struct sampling)

/* A sample that holds a lane. Either finish_sample() or release_lane() must release the lane. */
struct claim {
	struct sampling sampling;
	struct lane *lane;
	struct lane_counts *counts;
};

static __always_inline void release_lane(const struct claim *claim)
{
	unlock(&claim->lane->holders);
}

static __always_inline bool begin_sample(struct claim *claim, void *context, __u64 event,
					 __u32 flags)
{
	struct scratch *scratch;
	__u32 index = 0;

	event = at_most(event, EVENT_MAX - 1);
	claim->lane = claim_lane(&index);
	scratch = bpf_map_lookup_elem(&scratches, &index);
	if (!claim->lane || !scratch) {
		atomic_add(&shared.no_lane[event], 1);
		return false;
	}
	/*
	 * `sampling` is tested with the lane held, since user space clears it and then waits for
	 * free lanes. Waits can end a little longer, so their records test `timing_waits` instead.
	 */
	if (!shared.sampling && !(flags & SAMPLE_WAIT_END)) {
		release_lane(claim);
		return false;
	}
	claim->sampling = (struct sampling){context, scratch};
	claim->counts = &claim->lane->events[event];
	scratch->fields_size = scratch->interpreted_size = scratch->labels_size = 0;
	scratch->record.event = event;
	scratch->record.lane = index;
	scratch->record.flags = flags;
	return true;
}

/* False if both rings refused it. */
static __always_inline bool finish_sample(struct claim *claim)
{
	struct scratch *scratch = claim->sampling.scratch;
	bool written;

	claim->counts->taken++;
	scratch->record.sequence = claim->counts->written;
	scratch->ring = 2 * bpf_get_smp_processor_id() + (shared.active_ring & 1);
	/* A ring that is being read refuses; its twin then takes the sample. */
	bpf_loop(2, write_sample, &claim->sampling, 0);
	written = !scratch->refused;
	claim->counts->written += written;
	claim->counts->dropped += !written;
	release_lane(claim);
	return written;
}
