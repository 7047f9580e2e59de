/* Processes and cgroups as they come and go. These hooks keep the set of targets current. */
#pragma once

#include "common/task.bpf.h"
#include "metadata/space_end.bpf.h"
#include "runtimes/interpreters.bpf.h"

/* Starts to track the address space of a task that is already running. */
static __always_inline void adopt(const struct task_struct *task)
{
	const struct mm_struct *mm = user_memory(task);
	struct metadata record;

	if (!mm)
		return;
	describe(&record, METADATA_ADOPT, task, insert_space(task, 0, BPF_NOEXIST, false));
	send_metadata(&record, sizeof(record), true);
}

static __always_inline void send_fork(const struct task_struct *parent,
				      const struct task_struct *child)
{
	const struct mm_struct *mm = user_memory(child);
	const struct tracked_space *original = find_space(parent->mm), *space = original;
	struct fork_metadata record;

	if (!mm)
		return;
	if (!original) {
		if (mm != parent->mm)
			forget_space(mm);
		adopt(child);
		return;
	}
	/* The parent's other threads may have mapped more since the copy was made. */
	if (mm != parent->mm)
		space = insert_space(child,
				     original->copy == (__u64)mm ? original->copy_generation
								 : original->generation,
				     BPF_ANY, false);
	describe(&record.header, METADATA_FORK, child, space);
	record.header.flags = root_flag(child);
	record.parent_space = original->id;
	inherit_interpreters(record.parent_space, record.header.space);
	record.parent_pid = visible_pid(parent);
	record.parent_tid = visible_tid(parent);
	send_metadata(&record.header, sizeof(record), false);
}

SEC("tp_btf/sched_process_fork")
int on_fork(const __u64 *arguments)
{
	const struct task_struct *parent = (const struct task_struct *)arguments[0];
	const struct task_struct *child = (const struct task_struct *)arguments[1];
	bool target;

	if (!shared.tracking || child->tgid == parent->tgid)
		return 0;
	if (settings.target_processes) {
		const struct target_process *process = find_process(parent);
		__u32 wanted_pid = 0;

		if (process && process->flags == PROCESS_WITH_CHILDREN)
			wanted_pid = process->wanted_pid;
		else if (!process && shared.forks_missed)
			wanted_pid = find_followed_ancestor(parent);
		if (wanted_pid && !add_process(child, PROCESS_WITH_CHILDREN, wanted_pid))
			atomic_add(&shared.untracked, 1);
	}
	target = is_target(child);
	if (target || settings.watch_cgroups)
		announce_cgroups(child, BUFFER_FORK);
	if (target)
		send_fork(parent, child);
	else if (child->mm != parent->mm)
		forget_space(child->mm); /* the mm_struct may have a stale entry */
	return 0;
}

static __always_inline void send_exec(const struct task_struct *task,
				      const struct tracked_space *space, const char *comm)
{
	struct record_buffer *buffer = record_buffer_of(BUFFER_EXEC);
	bool stacked;

	if (!buffer)
		return;
	describe(&buffer->header, METADATA_EXEC, task, space);
	buffer->header.flags = root_flag(task);
	bpf_probe_read_kernel_str(buffer->header.comm, COMM_SIZE, comm);
	buffer->used = sizeof(buffer->header);
	if (settings.exec_paths)
		append_visible_path(buffer, BPF_CORE_READ(task, mm, exe_file), &stacked);
	/* If perf reports the mappings, its records will not wake the reader, so this one must. */
	send_buffer(buffer, shared.mappings_elsewhere);
}

/*
 * An exec renames the task after it has replaced the address space, and before it maps the
 * program. The exec tracepoint comes too late for that.
 */
SEC("tp_btf/task_rename")
int on_rename(const __u64 *arguments)
{
	const struct task_struct *task = current_task();
	struct target_process *process;
	struct tracked_space *space;

	if ((__u64)task != arguments[0] || !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return 0;
	end_owned_space(task);
	process = find_process(task);
	if (process)
		process->flags &= ~PROCESS_FROM_EXEC;
	if (!is_target(task)) {
		forget_space(FIELD(task, mm));
		return 0;
	}
	announce_cgroups(task, BUFFER_EXEC);
	/* A sample may interrupt this hook, so the entry is inserted with `loading` already set. */
	space = insert_space(task, 0, BPF_ANY, true);
	send_exec(task, space, (const char *)arguments[1]);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(const __u64 *arguments)
{
	struct tracked_space *space = find_space(FIELD(current_task(), mm));

	if (space)
		space->loading = false;
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(const __u64 *arguments)
{
	const struct task_struct *task = current_task();
	struct exit_metadata record;

	if (FIELD(task, signal, live.counter))
		return 0;
	end_owned_space(task);
	if (!is_target(task))
		return 0;
	describe(&record.header, METADATA_EXIT, task, NULL);
	record.status = FIELD(task, exit_code);
	record.start_time = FIELD(task, group_leader, start_time);
	send_metadata(&record.header, sizeof(record), false);
	return 0;
}

/* A process stays a target past its exit, through the teardown of its memory and files. */
SEC("tp_btf/sched_process_free")
int on_free(const __u64 *arguments)
{
	const struct task_struct *task = (const struct task_struct *)arguments[0];
	__u32 pid = task->tgid;
	const struct target_process *process;

	if ((__u32)task->pid != pid)
		return 0;
	process = bpf_map_lookup_elem(&processes, &pid);
	if (process && process->start_time == task->start_time)
		bpf_map_delete_elem(&processes, &pid);
	return 0;
}

SEC("tp_btf/cgroup_attach_task")
int on_cgroup_move(const __u64 *arguments)
{
	const struct task_struct *task = (const struct task_struct *)arguments[2];
	bool target = is_target(task);

	if (target || (settings.watch_cgroups && shared.tracking))
		announce_cgroups(task, BUFFER_MOVE);
	if (target && settings.target_hierarchy_count && !find_space(task->mm))
		adopt(task);
	return 0;
}

/* Lets user space look up a container's name before the container's first process arrives. */
SEC("tp_btf/cgroup_mkdir")
int on_new_cgroup(const __u64 *arguments)
{
	const struct cgroup *cgroup = (const struct cgroup *)arguments[0];
	__u32 hierarchy = cgroup->root->hierarchy_id;

	if (shared.tracking && (!hierarchy || hierarchy == settings.label_hierarchy))
		announce_cgroup(as_number(arguments[0]), BUFFER_NEW_CGROUP);
	return 0;
}

static __always_inline int send_module(enum metadata_kind kind, const struct module *module)
{
	struct module_metadata record = {.header = {.kind = kind, .time = bpf_ktime_get_ns()}};

	bpf_core_read_str(record.name, sizeof(record.name), &module->name);
	send_metadata(&record.header, sizeof(record), true);
	return 0;
}

SEC("tp_btf/module_load")
int on_module_load(const __u64 *arguments)
{
	return send_module(METADATA_MODULE_LOAD, (const struct module *)arguments[0]);
}

SEC("tp_btf/module_free")
int on_module_free(const __u64 *arguments)
{
	return send_module(METADATA_MODULE_FREE, (const struct module *)arguments[0]);
}
