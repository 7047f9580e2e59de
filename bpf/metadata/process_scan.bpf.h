/* The programs that user space runs itself: the process scan, and a probe of its own task. */
#pragma once

#include "arch/machine.bpf.h"
#include "common/task.bpf.h"

/* On a real-time kernel the count of readers holds this while a writer has the lock. */
#define RT_WRITER_BIAS (1 << 30)
#define KERNEL_STACK_MIN (16 * 1024)
#define KERNEL_STACK_MAX (64 * 1024)
#define KERNEL_STACK_PADDING_MAX 16
/* The most stack that lies between the probe's caller and its system call. */
#define PROBE_CALL_DEPTH 4096

/* From a pid in the collector's namespace to its enum process_flags. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1 << 12);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u32);
	__type(value, __u64);
} wanted_pids SEC(".maps");

struct ancestry {
	const struct task_struct *task;
	__u32 wanted_pid;
};

static long check_parent(__u32 step, struct ancestry *ancestry)
{
	const struct task_struct *task = ancestry->task;
	const struct task_struct *parent = BPF_CORE_READ(task, real_parent);
	__u32 pid = pid_in_namespace((__u64)BPF_CORE_READ(parent, group_leader, thread_pid));
	const __u64 *flags = bpf_map_lookup_elem(&wanted_pids, &pid);

	ancestry->task = parent;
	ancestry->wanted_pid = flags && *flags == PROCESS_WITH_CHILDREN ? pid : 0;
	return ancestry->wanted_pid || !pid;
}
PLAIN_LOOP(check_parent, struct ancestry)

static __always_inline void add_if_wanted(const struct task_struct *task)
{
	struct ancestry ancestry = {BPF_CORE_READ(task, group_leader), 0};
	__u32 pid = visible_pid(task);
	const __u64 *flags = bpf_map_lookup_elem(&wanted_pids, &pid);
	const struct target_process *process = find_process(task);
	bool known = process, stays = process && process->wanted_pid != shared.leaving_pid;
	__u32 key = FIELD(task, tgid);

	if (process && stays && process->flags == PROCESS_WITH_CHILDREN)
		return;
	bpf_loop(ANCESTORS_MAX, check_parent, &ancestry, 0);
	if (ancestry.wanted_pid)
		add_process(task, PROCESS_WITH_CHILDREN, ancestry.wanted_pid);
	else if (flags && (!stays || *flags == PROCESS_WITH_CHILDREN))
		add_process(task, *flags, pid);
	else if (known && !stays)
		bpf_map_delete_elem(&processes, &key);
}

/* Adds a descendant whose fork was missed, or that lies too deep for add_if_wanted(). */
static __always_inline void follow_descendant(const struct task_struct *task)
{
	__u32 wanted_pid = find_process(task) ? 0 : find_followed_ancestor(task);

	if (wanted_pid && !(shared.seeding && wanted_pid == shared.leaving_pid))
		add_process(task, PROCESS_WITH_CHILDREN, wanted_pid);
}

static __always_inline bool locked_for_writing(const struct mm_struct *mm)
{
	const struct rw_semaphore *lock = &mm->mmap_lock;
	const struct rw_semaphore___realtime *realtime = (const void *)lock;

	if (bpf_core_field_exists(lock->count))
		return BPF_CORE_READ(lock, count.counter) & RWSEM_WRITER_LOCKED;
	return BPF_CORE_READ(realtime, rwbase.readers.counter) == RT_WRITER_BIAS;
}

static __always_inline void list_cgroup(struct seq_file *out, struct cgroup *cgroup)
{
	struct record_buffer *buffer = record_buffer_of(BUFFER_PROCESS_SCAN);

	if (!buffer || !cgroup)
		return;
	describe_cgroup(buffer, cgroup);
	buffer->header.size = buffer->used;
	bpf_seq_write(out, buffer->bytes,
		      at_most((buffer->used + 7) & ~7ULL, sizeof(buffer->bytes)));
}

static __always_inline void list_space(struct seq_file *out, const struct task_struct *task,
				       const struct mm_struct *mm)
{
	const struct tracked_space *space =
		find_space(mm) ?: insert_space(task, 0, BPF_NOEXIST, false);
	struct metadata record;
	bool changing;

	if (!space)
		return;
	/* This is read before the generation, which the hook raises before it clears the range. */
	changing = !COMPATIBLE && space->dirty_end && locked_for_writing(mm);
	describe(&record, METADATA_ALIVE, task, space);
	record.size = sizeof(record);
	record.flags = (changing ? METADATA_CHANGING : 0) | root_flag(task);
	bpf_seq_write(out, &record, sizeof(record));
}

SEC("iter/task")
int scan(struct bpf_iter__task *context)
{
	struct seq_file *out = context->meta->seq;
	const struct task_struct *task = context->task, *leader;
	const struct mm_struct *mm;
	bool target;

	if (!task)
		return 0;
	/* Only the leader is listed, unless it has exited or this thread is in other cgroups. */
	leader = task->group_leader;
	if (task->pid != task->tgid && leader->mm && leader->cgroups == task->cgroups)
		return 0;
	if (shared.seeding)
		add_if_wanted(task);
	if (settings.target_processes && (shared.seeding || shared.forks_missed))
		follow_descendant(task);
	target = is_target(task);
	if (target || settings.watch_cgroups) {
		list_cgroup(out, task_cgroup(task, 0));
		if (settings.label_hierarchy)
			list_cgroup(out, task_cgroup(task, settings.label_hierarchy));
	}
	mm = user_memory(task);
	if (target && mm && !(task->flags & PF_EXITING))
		list_space(out, task, mm);
	return 0;
}

/*
 * The user registers lie at the top of the kernel stack, whose size and padding depend on the
 * kernel's configuration. The right place holds a stack pointer just under the caller's `frame`.
 */
static __always_inline __u64 find_user_registers(const struct task_struct *task, __u64 frame)
{
	const char *stack = BPF_CORE_READ(task, stack);

	for (__u64 size = KERNEL_STACK_MIN; size <= KERNEL_STACK_MAX; size *= 2) {
		for (__u64 padding = 0; padding <= KERNEL_STACK_PADDING_MAX; padding += 16) {
			__u64 offset = size - padding - bpf_core_type_size(struct pt_regs);
			const struct pt_regs *regs = (const struct pt_regs *)(stack + offset);

			if (frame - BPF_CORE_READ(regs, sp) < PROBE_CALL_DEPTH)
				return offset;
		}
	}
	return 0;
}

/* The arguments are an enum probe_command and the address of the caller's frame. */
SEC("raw_tp")
int probe(const __u64 *arguments)
{
	const struct task_struct *task = current_task();
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const struct upid *upid;

	if (arguments[0] == PROBE_FORGET_SELF) {
		forget_space(FIELD(task, mm));
		return 0;
	}
	shared.pid_level = BPF_CORE_READ(pid, level);
	upid = pid_at_level(pid, shared.pid_level);
	shared.pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	shared.root_mount = (__u64)BPF_CORE_READ(task, fs, root.mnt);
	shared.root_dentry = (__u64)BPF_CORE_READ(task, fs, root.dentry);
	if (COMPATIBLE)
		shared.registers_offset = find_user_registers(task, arguments[1]);
	insert_space(task, 0, BPF_ANY, false);
	return 0;
}
