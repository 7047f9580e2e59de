/* The programs that user space runs itself: a census of the targets, and a probe of its own task.
 */
#pragma once

#include "task.bpf.h"

#define ANCESTORS_MAX 128
/* On a real-time kernel the count of readers holds this while a writer has the lock. */
#define RT_WRITER_BIAS (1 << 30)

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
	bool wanted;
};

static long check_parent(__u32 step, struct ancestry *ancestry)
{
	const struct task_struct *task = ancestry->task;
	const struct task_struct *parent = BPF_CORE_READ(task, real_parent);
	__u32 pid = pid_in_namespace((__u64)BPF_CORE_READ(parent, group_leader, thread_pid));
	const __u64 *flags = bpf_map_lookup_elem(&wanted_pids, &pid);

	ancestry->task = parent;
	ancestry->wanted = flags && *flags == PROCESS_WITH_CHILDREN;
	return ancestry->wanted || !pid;
}

static __always_inline void seed(const struct task_struct *task)
{
	struct ancestry ancestry = {BPF_CORE_READ(task, group_leader), false};
	__u32 pid = visible_pid(task);
	const __u64 *flags = bpf_map_lookup_elem(&wanted_pids, &pid);

	if (find_process(task))
		return;
	bpf_loop(ANCESTORS_MAX, check_parent, &ancestry, 0);
	if (ancestry.wanted)
		add_process(task, PROCESS_WITH_CHILDREN);
	else if (flags)
		add_process(task, *flags);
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
	struct draft *draft = draft_of(DRAFT_CENSUS);

	if (!draft || !cgroup)
		return;
	draft_cgroup(draft, cgroup);
	draft->header.size = draft->used;
	bpf_seq_write(out, draft->bytes, at_most((draft->used + 7) & ~7ULL, sizeof(draft->bytes)));
}

static __always_inline void list_space(struct seq_file *out, const struct task_struct *task,
				       const struct mm_struct *mm)
{
	const struct space *space = find_space(mm) ?: create_space(mm, 0, BPF_NOEXIST);
	struct metadata record;
	bool changing;

	if (!space)
		return;
	/* Read before the generation: the hook clears the range after it has raised that. */
	changing = space->dirty_end && locked_for_writing(mm);
	describe(&record, METADATA_ALIVE, task, space);
	record.size = sizeof(record);
	record.flags =
		(changing ? METADATA_CHANGING : 0) | (has_own_root(task) ? METADATA_OWN_ROOT : 0);
	bpf_seq_write(out, &record, sizeof(record));
}

SEC("iter/task")
int census(struct bpf_iter__task *context)
{
	struct seq_file *out = context->meta->seq;
	const struct task_struct *task = context->task, *leader;
	const struct mm_struct *mm;
	bool target;

	if (!task)
		return 0;
	/* The leader speaks for its threads, unless it has exited or they are in other cgroups. */
	leader = task->group_leader;
	if (task->pid != task->tgid && leader->mm && leader->cgroups == task->cgroups)
		return 0;
	if (shared.seeding)
		seed(task);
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

SEC("raw_tp")
int probe(const __u64 *arguments)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const struct upid *upid;

	if (arguments[0] == PROBE_FORGET_SELF) {
		forget_space(task->mm);
		return 0;
	}
	shared.pid_level = BPF_CORE_READ(pid, level);
	upid = pid_at_level(pid, shared.pid_level);
	shared.pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	shared.root_mount = (__u64)BPF_CORE_READ(task, fs, root.mnt);
	shared.root_dentry = (__u64)BPF_CORE_READ(task, fs, root.dentry);
	create_space(task->mm, 0, BPF_ANY);
	return 0;
}
