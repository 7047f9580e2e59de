/* Copies the live part of the user stack into a sample. */
#pragma once

#include "arch/machine.bpf.h"
#include "common/maple.bpf.h"
#include "common/payload.bpf.h"
#include "sampler/goroutine.bpf.h"

/* The saved vector registers lie between the alternate stack's top and the signal frame. */
#define SIGNAL_FRAME_SEARCH (16 * 1024)
#define RB_DEPTH_MAX 32
/* Enough to reach the end of a prologue or an epilogue. */
#define CODE_BYTES 128

/* Returns how much to copy next: what fits the payload, ending at a page or at the stack's top. */
static __always_inline __u64 run_size(const struct scratch *scratch)
{
	__u64 room = settings.payload_limit - scratch->used - sizeof(struct ring_section);
	__u64 end = (scratch->cursor + at_most(room, RUN_BYTES)) & ~(PAGE_BYTES - 1);

	return (end > scratch->cursor && end < scratch->cursor_end ? end : scratch->cursor_end) -
	       scratch->cursor;
}

/*
 * One absent page fails a whole read, so after a failure each page is read alone. An absent page
 * leaves a gap and the copy goes on, since the frames above it are still needed.
 */
static long copy_page(__u32 step, const struct sampling *sampling)
{
	struct scratch *scratch = sampling->scratch;
	__u64 from = scratch->cursor, least = PAGE_BYTES - from % PAGE_BYTES, size;
	struct ring_section *section;
	bool opens;

	if (from >= scratch->cursor_end)
		return 1;
	if (least > scratch->cursor_end - from)
		least = scratch->cursor_end - from;
	section = make_room(sampling, least);
	if (!section)
		return 1;
	size = at_most(scratch->by_page ? least : run_size(scratch), RUN_BYTES);
	opens = scratch->open_section == NO_SECTION;
	if (bpf_probe_read_user(opens ? section + 1 : section, size, (const void *)from)) {
		if (size == least) {
			scratch->cursor = from + size;
			scratch->open_section = NO_SECTION;
		}
		scratch->by_page = true;
		return 0;
	}
	scratch->cursor = from + size;
	if (opens) {
		scratch->open_section = scratch->used;
		commit_section(scratch, section, SECTION_USER_STACK, size, from);
	} else {
		section_at(scratch, scratch->open_section)->size += size;
		scratch->used += size;
	}
	return 0;
}
SPLIT_LOOP(copy_page, sampling)

#if COMPATIBLE
/* Stops when the payload is full. */
__noinline int fill_payload(__u32 lane)
{
	struct sampling sampling;

	if (sampling_restore(&sampling, lane))
		bpf_loop(settings.stack_limit / PAGE_BYTES + 3, copy_page, &sampling, 0);
	return 0;
}

/* The verifier follows this loop, so it iterates once for each record and not for each page. */
static __always_inline void copy_pages(struct sampling *sampling, __u64 size)
{
	const __u64 least = settings.payload_limit - STEP_BYTES - 2 * sizeof(struct ring_section);
	const struct scratch *scratch = sampling->scratch;

	for (__u64 sent = 0; sent <= settings.stack_limit + 2 * least; sent += least) {
		fill_payload(sampling_handle(sampling));
		if (scratch->cursor >= scratch->cursor_end || !write_record(sampling, RING_CHUNK))
			break;
	}
}
#else
static __always_inline void copy_pages(struct sampling *sampling, __u64 size)
{
	bpf_loop(size / PAGE_BYTES + 3, copy_page, sampling, 0);
}
#endif

/* Copies from the red zone under `sp` up to `top`, or until `stack_budget` is used up. */
static __noinline void copy_stack(struct sampling *sampling, __u64 sp, __u64 top)
{
	struct scratch *scratch = sampling->scratch;
	__u64 start = (sp - RED_ZONE) & ~7ULL, size = ((top + 7) & ~7ULL) - start;

	if (size > scratch->stack_budget) {
		size = scratch->stack_budget;
		scratch->record.flags |= SAMPLE_LIMITED;
	}
	scratch->stack_budget -= size;
	scratch->cursor = start;
	scratch->cursor_end = start + size;
	scratch->by_page = false;
	scratch->open_section = NO_SECTION;
	copy_pages(sampling, size);
	scratch->open_section = NO_SECTION;
}

/* Before the maple tree, the VMAs were in a red-black tree. */
static __always_inline __u64 rb_mapping_end(const struct mm_struct *mm, __u64 address)
{
	const struct mm_struct___before_6_1 *old = (const void *)mm;
	const struct rb_node *node;

	if (!bpf_core_field_exists(old->mm_rb))
		return 0;
	node = BPF_CORE_READ(old, mm_rb.rb_node);
	for (int depth = 0; depth < RB_DEPTH_MAX && node; depth++) {
		const struct vm_area_struct *vma =
			(const void *)node -
			bpf_core_field_offset(struct vm_area_struct___before_6_1, vm_rb);
		__u64 end = BPF_CORE_READ(vma, vm_end);

		if (address >= end)
			node = BPF_CORE_READ(node, rb_right);
		else if (address < BPF_CORE_READ(vma, vm_start))
			node = BPF_CORE_READ(node, rb_left);
		else
			return end;
	}
	return 0;
}

/* Where the mapping that holds `sp` ends, or 0. No lock is held, so it is only a hint. */
__noinline __u64 stack_mapping_end(__u64 sp)
{
	struct maple_entry entry;

	if (COMPATIBLE)
		return rb_mapping_end(FIELD(current_task(), mm), sp);
	if (shared.mappings_elsewhere || !maple_find(FIELD(current_task(), mm), sp, &entry) ||
	    !entry.value)
		return 0;
	return entry.last + 1;
}

/*
 * Finds the stack's top from `sp` and not from the thread's id, since the child of a worker's fork
 * is a main thread on a worker's stack. A thread's control block lies above its stack.
 */
static __always_inline __u64 stack_top(struct scratch *scratch, __u64 sp)
{
	__u64 initial = scratch->record.initial_sp + 16;
	__u64 own = thread_pointer(current_task());
	__u64 top = initial - sp < own - sp ? initial : own, end;

	/* The main thread's control block may share a mapping with the stacks of its fibers. */
	if (top != initial && scratch->record.pid == scratch->record.tid)
		scratch->record.flags |= SAMPLE_OTHER_STACK;
	if (top - sp <= FOREIGN_STACK_BYTES)
		return top;
	end = stack_mapping_end(sp);
	if (top - sp <= STACK_DEPTH_BYTES_MAX && (!end || top <= end))
		return top;
	scratch->record.flags |= SAMPLE_OTHER_STACK;
	/* A mapping that could be copied whole is likely to be one stack. */
	if (end && end - sp <= settings.stack_limit)
		return end;
	scratch->record.flags |= SAMPLE_LIMITED;
	return sp + FOREIGN_STACK_BYTES;
}

/* The outermost signal frame is the highest place that describes the alternate stack. */
static long find_signal_frame(__u32 step, const struct sampling *sampling)
{
	const struct task_struct *task = current_task();
	struct scratch *scratch = sampling->scratch;
	__u64 context = scratch->cursor - UCONTEXT_ALIGNMENT;
	struct {
		__u64 base, flags, size;
	} stack;

	scratch->cursor = context;
	if (context < scratch->record.registers[REGISTER_SP])
		return 1;
	if (bpf_probe_read_user(&stack, sizeof(stack), (const void *)context + UCONTEXT_STACK) ||
	    stack.base != FIELD(task, sas_ss_sp) || stack.size != FIELD(task, sas_ss_size))
		return 0;
	bpf_probe_read_user(&scratch->interrupted_sp, 8, (const void *)context + UCONTEXT_SP);
	return 1;
}
SPLIT_LOOP(find_signal_frame, sampling)

/* Copies the stack in use and then the other, which holds C callers or the goroutine's frames. */
static __always_inline void copy_go_stacks(struct sampling *sampling, __u64 sp)
{
	struct scratch *scratch = sampling->scratch;
	const struct go_stacks *go = &scratch->go;

	if (on_goroutine(go, sp)) {
		copy_stack(sampling, sp, go->high);
		if (!scratch->go_system_top)
			copy_stack(sampling, go->system_sp, stack_top(scratch, go->system_sp));
		return;
	}
	copy_stack(sampling, sp, scratch->go_system_top ?: stack_top(scratch, sp));
	sp = goroutine_left_at(scratch);
	if (sp < go->high)
		copy_stack(sampling, sp, go->high);
}

/* Copies the code at the pc. For JIT code, nothing else shows whether the frame is set up. */
static __always_inline void copy_code(const struct sampling *sampling)
{
	struct ring_section *section = make_room(sampling, CODE_BYTES);
	__u64 pc = sampling->scratch->record.registers[REGISTER_PC], from = pc & ~7ULL;

	if (!section)
		return;
	/* The next page may be absent. */
	if (bpf_probe_read_user(section + 1, CODE_BYTES, (const void *)from)) {
		from = (pc | (PAGE_BYTES - 1)) + 1 - CODE_BYTES;
		if (bpf_probe_read_user(section + 1, CODE_BYTES, (const void *)from))
			return;
	}
	commit_section(sampling->scratch, section, SECTION_CODE, CODE_BYTES, from);
}

static __always_inline void copy_user_stacks(struct sampling *sampling)
{
	const struct task_struct *task = current_task();
	struct scratch *scratch = sampling->scratch;
	__u64 sp = scratch->record.registers[REGISTER_SP];
	__u64 alternate_top = FIELD(task, sas_ss_sp) + FIELD(task, sas_ss_size);

	copy_code(sampling);
	scratch->stack_budget = settings.stack_limit;
	if (sp > FIELD(task, sas_ss_sp) && sp <= alternate_top) {
		copy_stack(sampling, sp, alternate_top);
		scratch->cursor = alternate_top & ~(UCONTEXT_ALIGNMENT - 1ULL);
		scratch->interrupted_sp = 0;
		bpf_loop(SIGNAL_FRAME_SEARCH / UCONTEXT_ALIGNMENT, find_signal_frame, sampling, 0);
		sp = scratch->interrupted_sp;
		if (!sp)
			return;
	}
	scratch->interrupted_sp = sp;
	if (find_go_stacks(sampling))
		copy_go_stacks(sampling, sp);
	else
		copy_stack(sampling, sp, stack_top(scratch, sp));
}
