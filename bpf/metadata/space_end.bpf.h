/*
 * The end of an address space. The main object sees it at the mmap lock's tracepoint. In the
 * compatible object, an address space ends when the process that it was noted for exits or execs.
 * Should another process still use it, a process scan takes it on again.
 */
#pragma once

#include "runtimes/interpreters.bpf.h"

static __always_inline void end_space(const struct mm_struct *mm)
{
	const struct tracked_space *space = find_space(mm);
	struct metadata record = {.kind = METADATA_SPACE_END};

	if (!space)
		return;
	record.time = bpf_ktime_get_ns();
	record.space = space->id;
	forget_space(mm);
	forget_interpreters(record.space);
	send_metadata(&record, sizeof(record), false);
}

static __always_inline void end_owned_space(const struct task_struct *task)
{
#if COMPATIBLE
	__u32 pid = FIELD(task, tgid);
	const struct owned_space *owned = bpf_map_lookup_elem(&owned_spaces, &pid);
	const struct tracked_space *space;

	if (!owned)
		return;
	/* The mm_struct may be another process's by now. */
	space = find_space(owned->mm);
	if (space && space->id == owned->id)
		end_space(owned->mm);
	bpf_map_delete_elem(&owned_spaces, &pid);
#endif
}
