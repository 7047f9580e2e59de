/*
 * How the stack of a wait is laid out, and whose code its frames are. From the root:
 *
 *	the waiter's frames  [sleep]  [woken by A]  A's frames  [handed on]  [woken by B]  B's
 *frames
 *
 * All that follows the state is optional. A ended the wait. If B is there, A was itself waiting for
 * the same thing during this part of the wait, and B held it. "[handed on]" stands for any threads
 * between the two. These marks are ordinary frames, known by their names, so every format has them.
 */
#pragma once

#include "profile/profile.h"

#define MARK_SLEEP "[sleep]"
#define MARK_IO "[I/O]"
#define MARK_RUNNABLE "[waiting for a CPU]"
#define MARK_WOKEN "[woken "
#define MARK_TIMER MARK_WOKEN "by a timer]"
#define MARK_INTERRUPT MARK_WOKEN "by an interrupt]"
#define MARK_EXIT MARK_WOKEN "to exit]"
#define MARK_HANDED_ON "[handed on]"
#define MARK_TRUNCATED "[truncated]"

/* What a function is to a summary of waiting. The viewer has the same list. */
enum frame_role {
	/* The further down, the more a function says about what the program was doing. */
	ROLE_NONE,
	ROLE_KERNEL,
	ROLE_SYSTEM,  /* the C library */
	ROLE_RUNTIME, /* a language's runtime or standard library */
	ROLE_OWN,
	/* The marks. */
	ROLE_STATE,
	ROLE_WAKER,	  /* a thread */
	ROLE_OTHER_WAKER, /* a timer, an interrupt, or the end of the process */
};

/* Judges by the path of the file alone, so it needs no names. It may be too high. */
enum frame_role role_of_module(const struct bd_profile *profile, const struct profile_frame *frame);
/* The role of a frame's function number `i`, as in profile_frame_line(). */
enum frame_role role_of_function(const struct bd_profile *profile,
				 const struct profile_frame *frame, size_t i);

/* Places in a stack, where 0 is the innermost frame. */
struct wait_parts {
	size_t state;	  /* the waiter's frames follow it */
	size_t cause;	  /* the mark of the last waker, whose frames come before it */
	bool has_waker;	  /* otherwise `cause` means nothing */
	bool is_runnable; /* it waited for a CPU */
	bool is_io;
};

/* Whether some frame is the state of a wait. Folded stacks have no other sign of that. */
bool profile_has_waits(const struct bd_profile *profile);
/* Returns false if the stack is not a wait's. */
bool wait_parts_of(const struct bd_profile *profile, const struct profile_stack *stack,
		   struct wait_parts *parts);

/* Returns the frame of a mark that follows a wait's state, or -ENOMEM. */
int profile_intern_mark(struct bd_profile *profile, const char *name);
