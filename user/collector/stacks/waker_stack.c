#include "collector/stacks/waker_stack.h"

#include <stdio.h>

#include "base/text.h"
#include "profile/wait_stack.h"

/* A lock's own functions lie among so many of a runtime's innermost frames. */
#define LOCK_DEPTH 4

static const char *name_of(const struct bd_profile *profile, uint32_t frame)
{
	return profile_string(profile,
			      profile_frame_line(profile, &profile->frames.items[frame], 0).name);
}

/* The place after the outermost frame that begins with one of the prefixes, or 0. */
static size_t find_last(const struct bd_profile *profile, const uint32_t *frames, size_t count,
			const char *const *prefixes)
{
	for (; count; count--) {
		for (const char *const *prefix = prefixes; *prefix; prefix++) {
			if (text_starts_with(name_of(profile, frames[count - 1]), *prefix))
				return count;
		}
	}
	return 0;
}

#define FIND_LAST(profile, frames, count, ...)                                                     \
	find_last(profile, frames, count, (const char *const[]){__VA_ARGS__, NULL})

/* How many of the frames are an interrupt's, or 0. */
static size_t interrupt_depth(const struct bd_profile *profile, const uint32_t *frames,
			      size_t count)
{
	size_t hard =
		FIND_LAST(profile, frames, count, "asm_sysvec_", "sysvec_", "__sysvec_",
			  "asm_common_interrupt", "common_interrupt", "__common_interrupt",
			  "fred_extint", "xen_pv_evtchn_do_upcall", "el1h_64_irq", "el0t_64_irq",
			  "el0t_32_irq", "el1_irq", "el0_irq", "gic_handle_irq");
	size_t soft = FIND_LAST(profile, frames, count, "handle_softirqs", "__do_softirq");

	if (hard || !soft)
		return hard;
	/* A packet to this machine is received in a softirq, within the call that sends it. */
	if (FIND_LAST(profile, frames, soft, "process_backlog") &&
	    FIND_LAST(profile, frames + soft, count - soft, "__dev_queue_xmit", "dev_queue_xmit",
		      "ip_finish_output", "ip6_finish_output"))
		return 0;
	return soft;
}

enum waker_kind waker_kind_of(const struct bd_profile *profile, const struct sample_record *waker,
			      const uint32_t *frames, size_t *count)
{
	if (!*count || !*name_of(profile, frames[0]))
		return WAKER_UNKNOWN;

	size_t depth = interrupt_depth(profile, frames, *count);

	*count = depth ?: *count;
	if (waker->wakes_to_exit)
		return WAKER_EXIT;
	if (FIND_LAST(profile, frames, *count, "hrtimer_wakeup", "__hrtimer_run_queues",
		      "hrtimer_interrupt", "process_timeout", "call_timer_fn", "run_timer_softirq"))
		return WAKER_TIMER;
	return depth ? WAKER_INTERRUPT : WAKER_THREAD;
}

int waker_stack_intern(struct bd_profile *profile, enum waker_kind kind, const char *thread,
		       uint32_t *frames, size_t count, bool is_cut)
{
	static const char *const marks[] = {[WAKER_TIMER] = MARK_TIMER,
					    [WAKER_INTERRUPT] = MARK_INTERRUPT,
					    [WAKER_EXIT] = MARK_EXIT};
	char by_thread[256];

	snprintf(by_thread, sizeof(by_thread), MARK_WOKEN "by %.200s]",
		 *thread ? thread : "[unnamed]");

	int cut = is_cut ? profile_intern_mark(profile, MARK_TRUNCATED) : 0;
	int mark = profile_intern_mark(profile, marks[kind] ?: by_thread);

	if (cut < 0 || mark < 0)
		return -ENOMEM;
	if (is_cut)
		frames[count++] = cut;
	frames[count++] = mark;
	return profile_intern_stack(profile, frames, count, BD_CUT_NONE);
}

/* The functions through which a stack waits. They are known by address: names come later. */
struct way_to_wait {
	const struct profile_frame *call; /* the C library's outermost, or else the innermost */
	const struct profile_frame *runtime[LOCK_DEPTH];
	size_t depth;
};

static struct way_to_wait way_of(const struct bd_profile *profile, uint32_t index)
{
	const struct profile_stack *stack = &profile->stacks.items[index];
	struct way_to_wait way = {0};

	for (size_t at = 0; at < stack->depth && way.depth < LOCK_DEPTH; at++) {
		const struct profile_frame *frame = profile_stack_frame(profile, stack, at);
		enum frame_role role = role_of_module(profile, frame);

		if (role == ROLE_KERNEL)
			continue;
		if (!way.call || (role == ROLE_SYSTEM && !way.depth))
			way.call = frame;
		if (role == ROLE_OWN)
			break;
		if (role == ROLE_RUNTIME)
			way.runtime[way.depth++] = frame;
	}
	return way;
}

static bool is_same_function(const struct profile_frame *a, const struct profile_frame *b)
{
	return a && b && a->module == b->module && a->function_start == b->function_start;
}

/* A runtime may wait for one lock with and without a time-out, and so by different calls. */
bool stacks_wait_alike(const struct bd_profile *profile, uint32_t first, uint32_t second)
{
	if (first == second)
		return true;

	struct way_to_wait a = way_of(profile, first), b = way_of(profile, second);

	for (size_t i = 0; i < a.depth; i++) {
		for (size_t j = 0; j < b.depth; j++) {
			if (is_same_function(a.runtime[i], b.runtime[j]))
				return true;
		}
	}
	return !a.depth && !b.depth && is_same_function(a.call, b.call);
}
