/* Finds a task's ids in the collector's pid namespace, and decides whether it is a target. */
#pragma once

#include "common/cgroup.bpf.h"

/* At most this many ancestors of a process are searched for a target. */
#define ANCESTORS_MAX 128

struct target_process {
	__u64 start_time; /* tells it from a later process with the same pid */
	__u32 flags;	  /* enum process_flags */
	__u32 wanted_pid; /* its own or an ancestor's, which made it a target */
};

/* By pid in the initial namespace. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1 << 15);
	__type(key, __u32);
	__type(value, struct target_process);
} processes SEC(".maps");

static __always_inline const struct upid *pid_at_level(const struct pid *pid, __u64 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       level * bpf_core_type_size(struct upid);
}

__noinline __u32 pid_in_namespace(__u64 address)
{
	const struct pid *pid = (const struct pid *)address;
	const struct upid *upid = pid_at_level(pid, shared.pid_level);

	if (BPF_CORE_READ(pid, level) < shared.pid_level ||
	    (__u64)BPF_CORE_READ(upid, ns) != shared.pid_namespace)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

/* 0 for the idle task, and outside the collector's namespace. */
static __always_inline __u32 visible_tid(const struct task_struct *task)
{
	if (!shared.pid_level)
		return FIELD(task, pid);
	return pid_in_namespace((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline __u32 visible_pid(const struct task_struct *task)
{
	if (!shared.pid_level)
		return FIELD(task, tgid);
	return pid_in_namespace((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline struct target_process *find_process(const struct task_struct *task)
{
	__u32 pid = FIELD(task, tgid);
	struct target_process *process = bpf_map_lookup_elem(&processes, &pid);

	return process && process->start_time == FIELD(task, group_leader, start_time) ? process
										       : NULL;
}

static __always_inline bool add_process(const struct task_struct *task, __u32 flags,
					__u32 wanted_pid)
{
	struct target_process process = {FIELD(task, group_leader, start_time), flags, wanted_pid};
	__u32 pid = FIELD(task, tgid);

	if (!bpf_map_update_elem(&processes, &pid, &process, BPF_ANY))
		return true;
	shared.forks_missed = true;
	return false;
}

/* The `wanted_pid` of a task's nearest ancestor that is followed with its children, or 0. */
__noinline __u32 followed_ancestor(__u64 address)
{
	const struct task_struct *task = (const struct task_struct *)address;

	for (int i = 0; i < ANCESTORS_MAX; i++) {
		const struct target_process *process;
		__u32 pid;

		task = BPF_CORE_READ(task, real_parent, group_leader);
		pid = BPF_CORE_READ(task, tgid);
		if (!pid)
			break;
		process = bpf_map_lookup_elem(&processes, &pid);
		if (process && process->flags == PROCESS_WITH_CHILDREN &&
		    process->start_time == BPF_CORE_READ(task, start_time))
			return process->wanted_pid;
	}
	return 0;
}

static __always_inline __u32 find_followed_ancestor(const struct task_struct *task)
{
	return followed_ancestor((__u64)BPF_CORE_READ(task, group_leader));
}

static __always_inline bool machine_is_target(void)
{
	return settings.target_machine && !shared.machine_excluded;
}

static __noinline bool is_target(const struct task_struct *task)
{
	if (!shared.tracking || !visible_pid(task))
		return false;
	if (machine_is_target())
		return true;
	if (settings.target_processes) {
		const struct target_process *process = find_process(task);

		if (process && !(process->flags & PROCESS_FROM_EXEC))
			return true;
		/* A process missing from the table counts by its ancestors until a scan adds it. */
		if (!process && shared.forks_missed && find_followed_ancestor(task))
			return true;
	}
	return in_target_cgroup(task);
}

/* A kernel thread may borrow an address space, but runs no code in it. */
static __always_inline struct mm_struct *user_memory(const struct task_struct *task)
{
	return FIELD(task, flags) & PF_KTHREAD ? NULL : FIELD(task, mm);
}

static __always_inline __u32 root_flag(const struct task_struct *task)
{
	bool is_own = (__u64)BPF_CORE_READ(task, fs, root.mnt) == shared.root_mount &&
		      (__u64)BPF_CORE_READ(task, fs, root.dentry) == shared.root_dentry;

	return is_own ? METADATA_OWN_ROOT : 0;
}

/* `space` may be NULL. */
static __noinline void describe(struct metadata *record, enum metadata_kind kind,
				const struct task_struct *task, const struct tracked_space *space)
{
	record->kind = kind;
	record->flags = 0;
	record->cpu = bpf_get_smp_processor_id();
	record->time = bpf_ktime_get_ns();
	record->pid = visible_pid(task);
	record->tid = visible_tid(task);
	record->space = space ? space->id : 0;
	record->generation = space ? space->generation : 0;
	bpf_core_read(record->comm, sizeof(record->comm), &task->comm);
}
