/* Reads from stacks what ended a sleep, and whether two threads slept for the same reason. */
#pragma once

#include "event/record.h"
#include "profile/profile.h"

enum waker_kind {
	WAKER_UNKNOWN, /* the kernel's frames are missing or unnamed, so it may be any of these */
	WAKER_THREAD,
	WAKER_TIMER,
	WAKER_INTERRUPT,
	WAKER_EXIT, /* the sleeper's process is ending */
};

/*
 * Judges by a waker's kernel frames, innermost first. If they are an interrupt's, `count` is
 * lowered to leave out the frames of the thread that it happened to interrupt.
 */
enum waker_kind waker_kind_of(const struct bd_profile *profile, const struct sample_record *waker,
			      const uint32_t *frames, size_t *count);

/*
 * Interns a waker's frames with its mark as the outermost. `frames` must have room for two more.
 * Returns the stack or -ENOMEM.
 */
int waker_stack_intern(struct bd_profile *profile, enum waker_kind kind, const char *thread,
		       uint32_t *frames, size_t count, bool is_cut);

/* Whether two waiters' stacks wait in the same way, as those in the queue of one lock do. */
bool stacks_wait_alike(const struct bd_profile *profile, uint32_t first, uint32_t second);
