/* The sampler's entry for static probes. libbpf finds their sites, and needs its own maps here. */
#pragma once

#include "sampler/entries.bpf.h"

/* libbpf's header reads registers by the kernel's names for them. */
#define __VMLINUX_H__
#ifdef BD_ARM64
#define __TARGET_ARCH_arm64
struct user_pt_regs {
	__u64 regs[31];
	__u64 sp, pc, pstate;
};
#else
#define __TARGET_ARCH_x86
#endif

#include <bpf/usdt.bpf.h>

/* The compatible object uses each event's own entry for uprobes instead. */
SEC("?kprobe") int on_usdt(void *context)
{
	return COMPATIBLE ? 1 : sample_hit(context, bpf_usdt_cookie(context), 0, &kprobe_walks);
}
