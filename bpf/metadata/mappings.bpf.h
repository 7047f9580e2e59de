/*
 * Executable mappings. Stores into the tree of VMAs only mark a range as changed: they come
 * twice, and in the middle of an operation. What the range finally holds is sent when the write
 * lock is let go. mprotect changes a VMA in place, so its range is taken from its arguments.
 *
 * The compatible object holds these programs too, so that one skeleton fits both, but loads those
 * of vma_hooks.bpf.h instead.
 */
#pragma once

#include "arch/machine.bpf.h"
#include "common/maple.bpf.h"
#include "metadata/mapping_record.bpf.h"
#include "metadata/space_end.bpf.h"

#define WALK_STEPS_MAX 4096

static long send_next_mapping(__u32 step, struct record_buffer **context)
{
	const struct task_struct *task = current_task();
	const struct vm_area_struct *vma;
	struct record_buffer *buffer = *context;
	struct maple_entry entry;

	if (!maple_find(task->mm, buffer->cursor, &entry))
		return 1;
	vma = (const struct vm_area_struct *)entry.value;
	if (vma && (BPF_CORE_READ(vma, vm_flags) & VM_EXEC))
		send_mapping(entry.value);
	buffer->cursor = entry.last < buffer->cursor_end ? entry.last + 1 : buffer->cursor_end;
	return buffer->cursor >= buffer->cursor_end;
}
SPLIT_LOOP(send_next_mapping, buffer)

static __always_inline void mark_dirty(struct tracked_space *space, __u64 start, __u64 end)
{
	if (!space->dirty_end || start < space->dirty_start)
		space->dirty_start = start;
	if (end > space->dirty_end)
		space->dirty_end = end;
}

static __always_inline void send_changes(struct task_struct *task, struct tracked_space *space)
{
	struct mprotect_call call;
	struct record_buffer *buffer;

	if (read_mprotect(task, &call) &&
	    ((call.protection & PROT_EXEC) || (task->personality & READ_IMPLIES_EXEC)))
		mark_dirty(space, call.start, call.start + call.size);
	if (!space->dirty_end)
		return;
	buffer = record_buffer_of(BUFFER_MAPPING);
	if (!buffer)
		return;
	buffer->cursor = space->dirty_start;
	buffer->cursor_end = space->dirty_end;
	bpf_loop(WALK_STEPS_MAX, send_next_mapping, &buffer, 0);
	if (buffer->cursor < buffer->cursor_end)
		lose_mapping(space);
	space->dirty_end = 0;
}

SEC("tp_btf/ma_write")
int on_tree_store(const __u64 *arguments)
{
	const struct ma_state *state = (const struct ma_state *)arguments[1];
	const struct vm_area_struct *vma = (const struct vm_area_struct *)arguments[3];
	const struct mm_struct *mm = FIELD(current_task(), mm);
	struct tracked_space *space;

	if (!vma || state->tree != &mm->mm_mt || !*ever_tracked(mm) ||
	    !(BPF_CORE_READ(vma, vm_flags) & VM_EXEC))
		return 0;
	space = find_space(mm);
	if (space)
		mark_dirty(space, state->index, state->last + 1);
	return 0;
}

static __always_inline bool released_for_writing(const __u64 *arguments)
{
	__u64 write;

	if (bpf_core_field_exists(struct trace_event_raw_mmap_lock, __data_loc_memcg_path)) {
		write = arguments[2];
		opaque(write);
		return write;
	}
	return arguments[1];
}

SEC("tp_btf/mmap_lock_released")
int on_mmap_unlock(const __u64 *arguments)
{
	const struct mm_struct *mm = (const struct mm_struct *)arguments[0];
	struct task_struct *task;
	struct tracked_space *space;

	if (!released_for_writing(arguments))
		return 0;
	if (mm == FIELD(current_task(), mm) && !*ever_tracked(mm))
		return 0;
	if (!mm->mm_users.counter) {
		end_space(mm);
		return 0;
	}
	task = current_task();
	space = find_space(task->mm);
	if (!space)
		return 0;
	if (mm != task->mm) {
		/* A fork lets go of the child's lock while it still holds the parent's. */
		note_copy(space, mm);
	} else if (!shared.mappings_elsewhere) {
		send_changes(task, space);
	}
	return 0;
}
