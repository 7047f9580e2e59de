/*
 * Executable mappings before Linux 6.1, where VMAs are kept in a list and a red-black tree. No
 * tracepoint sees those change, and perf_event_mmap() cannot be traced before 5.16. So these
 * programs hook the functions that add a VMA, extend one and change its protection. Each is called
 * from another file of the kernel, so the compiler has kept it, and under the mmap write lock, so
 * no thread runs new code before it is reported.
 *
 * They use fentry, because the kernel skips a kprobe's program without counting it, which would
 * lose a mapping and leave no gap. The main object holds them too, but never loads them.
 */
#pragma once

#include "arch/machine.bpf.h"
#include "metadata/mapping_record.bpf.h"

static __always_inline bool is_target_code(const struct vm_area_struct *vma)
{
	return (vma->vm_flags & VM_EXEC) && find_space(vma->vm_mm) &&
	       as_number((__u64)vma->vm_mm) == (__u64)BPF_CORE_READ(current_task(), mm);
}

/* Every new VMA comes here, except the copies that a fork makes. */
SEC("fentry/__vma_link_list")
int on_vma_link(const __u64 *arguments)
{
	if (is_target_code((const struct vm_area_struct *)arguments[1]))
		send_mapping(as_number(arguments[1]));
	return 0;
}

/*
 * A VMA gets a new range, as when a new mapping merges with it. If the merge extends another VMA
 * than this one, the range was mapped already, and at most its protection changes.
 */
SEC("fentry/__vma_adjust")
int on_vma_adjust(const __u64 *arguments)
{
	const struct vm_area_struct *vma = (const struct vm_area_struct *)arguments[0];
	__u64 start = arguments[1], end = arguments[2], page_offset = arguments[3];
	__u64 address, extended;

	if ((start >= vma->vm_start && end <= vma->vm_end) || !is_target_code(vma))
		return 0;
	address = as_number(arguments[0]);
	extended = as_number(arguments[5]);
	if (!extended || extended == address)
		send_range(address, start, end, page_offset);
	return 0;
}

/* mmap comes here too, after one of the hooks above has reported the VMA. */
SEC("fentry/vma_set_page_prot")
int on_vma_protect(const __u64 *arguments)
{
	struct mprotect_call call;

	if (is_target_code((const struct vm_area_struct *)arguments[0]) &&
	    read_mprotect(current_task(), &call))
		send_mapping(as_number(arguments[0]));
	return 0;
}

/* A fork has locked the parent's address space, and is about to copy it. */
SEC("fentry/uprobe_dup_mmap")
int on_mm_copy(const __u64 *arguments)
{
	struct tracked_space *space = find_space((const struct mm_struct *)arguments[0]);

	if (space)
		note_copy(space, (const struct mm_struct *)as_number(arguments[1]));
	return 0;
}
