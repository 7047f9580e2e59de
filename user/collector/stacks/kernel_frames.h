/*
 * Turns a sample's kernel addresses into frames. Each is named at once, because modules and BPF
 * programs come and go, and the same address may mean something else later. Names come from a
 * listing of the kernel's symbols, which a job reads again after a new module or a loss.
 */
#pragma once

#include "base/map.h"
#include "collector/context/context.h"
#include "symbol/kernel.h"

struct kernel_frames {
	struct context *context;
	struct kernel_symbols *symbols;
	struct map known;	/* by address */
	uint64_t known_since;	/* when kernel code last changed; `known` holds from then on */
	uint64_t reload_since;	/* when a module was loaded that needs a new listing, or 0 */
	uint64_t listing_since; /* the listing being read is valid from this time on */
	uint64_t lost_since;	/* when a loss began that needs a new listing, or 0 */
	uint64_t next_resync;	/* no listing is begun for a loss before this time */
	size_t depth_max;	/* the kernel silently cuts a stack at this depth */
	bool loading, loaded;
	bool awaited; /* the listing that is being read may name samples that were taken before */
	struct wait_queue waiters;
};

PART kernel_frames_init(struct kernel_frames *frames, struct context *context);

/* Fills `out` with the sample's kernel frames. Returns their number, MUST_WAIT or -ENOMEM. */
int kernel_frames_find(struct kernel_frames *frames, const struct record *sample,
		       struct waiter *waiter, uint32_t *out);
/* Returns the index of a kernel frame, named by `line` if that has a name, or -ENOMEM. */
int kernel_frame_intern(struct bd_profile *profile, const struct kernel_symbol *symbol,
			const struct source_line *line);
/* Whether the function changes a thread's user registers one by one, for a signal. */
bool kernel_frame_rewrites_registers(const struct bd_profile *profile, uint32_t frame);
