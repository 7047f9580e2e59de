/* Frames for kernel addresses, named as they are made: the same address may mean more later. */
#pragma once

#include "base/map.h"
#include "collector/context/context.h"
#include "symbol/kernel.h"

struct kernel_frames {
	struct context *context;
	struct kernel_symbols *symbols;
	struct map known;      /* from an address to its frame plus one */
	uint64_t known_since;  /* the time of the last change, before which `known` does not hold */
	uint64_t reload_since; /* when a module came that no listing has been begun for, or 0 */
	uint64_t listing_since; /* from when the listing that is being read holds */
	uint64_t lost_since;	/* the start of a loss that no listing has been begun for, or 0 */
	uint64_t mend_at;	/* no listing is begun for a loss before this time */
	size_t depth_max;	/* at which the kernel cuts a stack, and does not say so */
	bool loading, loaded;
	bool awaited; /* the listing that is being read may name samples that were taken before */
	struct wait_queue waiters;
};

/* Begins to read the kernel's symbols. */
int kernel_frames_init(struct kernel_frames *frames, struct context *context);
void kernel_frames_deinit(struct kernel_frames *frames);

/* Takes any record, in order of time. */
void kernel_frames_apply(struct kernel_frames *frames, const struct record *record);
/* Fills `out` with the sample's kernel frames. Returns their number, MUST_WAIT or -ENOMEM. */
int kernel_frames_find(struct kernel_frames *frames, const struct record *sample,
		       struct waiter *waiter, uint32_t *out);
/* Whether the function changes a thread's user registers one by one, for a signal. */
bool kernel_frame_rewrites_registers(const struct bd_profile *profile, uint32_t frame);
void kernel_frames_poll(struct kernel_frames *frames);
/* For a new profile. */
void kernel_frames_forget(struct kernel_frames *frames);
