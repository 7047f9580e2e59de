/*
 * Finds the stacks of a Go thread. The runtime calls a thread an M, and a goroutine a G. Each M has
 * a G of its own, g0, whose stack is the system stack. Go's version is not needed: a candidate
 * counts as a G only if it and its M point to each other, and the thread is on one of their stacks.
 */
#pragma once

#include "arch/machine.bpf.h"
#include "common/payload.bpf.h"

/* Every M has an alternate signal stack of this size. Other threads are spared the search. */
#define GO_SIGNAL_STACK_BYTES (32 * 1024)

static __always_inline bool read_g(struct go_g *g, __u64 address)
{
	return address >= PAGE_BYTES && address % 8 == 0 &&
	       !bpf_probe_read_user(g, sizeof(*g), (const void *)address) && g->low < g->high;
}

static __always_inline bool on_goroutine(const struct go_stacks *go, __u64 sp)
{
	return sp >= go->low && sp < go->high;
}

static __always_inline void read_running_goroutine(struct go_stacks *go, __u64 m)
{
	struct go_g g;

	for (__u64 later = 0; later <= 8; later += 8) {
		__u64 address = user_word(m + GO_M_CURRENT + later);

		if (!read_g(&g, address) || g.m != m)
			continue;
		go->low = g.low;
		go->high = g.high;
		go->saved_sp = g.saved_sp;
		go->saved_pc = g.saved_pc;
		go->saved_link = go_saved_link(address + __builtin_offsetof(struct go_g, saved_pc));
		return;
	}
}

static long try_g(__u32 step, const struct sampling *sampling)
{
	struct scratch *scratch = sampling->scratch;
	__u64 own = thread_pointer(current_task()), sp = scratch->interrupted_sp, m;
	struct go_g g;

	if (!read_g(&g, go_candidate(step, scratch->record.registers, own)))
		return 0;
	m = g.m;
	if (!read_g(&g, user_word(m)) || g.m != m)
		return 0;
	scratch->go = (struct go_stacks){0};
	read_running_goroutine(&scratch->go, m);
	if (!on_goroutine(&scratch->go, sp) && (sp < g.low || sp > g.high))
		return 0;
	scratch->go.system_sp = g.saved_sp;
	scratch->go_system_top = go_made_thread(own, m) ? g.high : 0;
	return 1;
}
SPLIT_LOOP(try_g, sampling)

/* Fills in `scratch->go` for the stack at `scratch->interrupted_sp`, and adds it to the sample. */
static __always_inline bool find_go_stacks(struct sampling *sampling)
{
	struct scratch *scratch = sampling->scratch;
	struct ring_section *section;

	if (FIELD(current_task(), sas_ss_size) != GO_SIGNAL_STACK_BYTES)
		return false;
	scratch->go.system_sp = 0;
	bpf_loop(GO_TLS_WORDS + 1, try_g, sampling, 0);
	section = scratch->go.system_sp ? make_room(sampling, sizeof(scratch->go)) : NULL;
	if (!section)
		return false;
	*(struct go_stacks *)(section + 1) = scratch->go;
	commit_section(scratch, section, SECTION_GO_STACKS, sizeof(scratch->go), 0);
	return true;
}

static __always_inline __u64 lower_on_goroutine(const struct go_stacks *go, __u64 sp, __u64 other)
{
	return other >= go->low && other < sp ? other : sp;
}

/*
 * Where the thread left its goroutine for the system stack; the goroutine's top if it has none.
 * A call of the vDSO saves nothing in the G, but the vDSO begins by pushing the frame pointer.
 * A value that is stale only makes the copy longer.
 */
static __always_inline __u64 goroutine_left_at(const struct scratch *scratch)
{
	const struct go_stacks *go = &scratch->go;
	__u64 sp = lower_on_goroutine(go, go->high, go->saved_sp), places[2];

	sp = lower_on_goroutine(go, sp, scratch->record.registers[GO_REGISTER_SAVED_SP]);
	go_vdso_callers(scratch->record.registers, go->system_sp, places);
	return lower_on_goroutine(go, lower_on_goroutine(go, sp, places[0]), places[1]);
}
