/* What is known of Go's runtime in every version. It calls a thread an M, and a goroutine a G. */
#pragma once

#include <linux/types.h>

#include "shared/machine.h"

#ifdef BD_ARM64
#define GO_REGISTER_G 28
/* The thread-local variables begin this far above the thread pointer. */
#define TLS_HEADER_BYTES 16
#else
#define GO_REGISTER_G 14
#endif

/* With cgo, C's thread-local variables lie between the thread pointer and the current G. */
#define GO_TLS_WORDS 64
/* The offset of an M's pointer to its running goroutine. Before Go 1.25 it is one word later. */
#define GO_M_CURRENT 184

/* An M begins with a pointer to a G of its own, g0, whose stack is the system stack. */
struct go_g {
	__u64 low, high;
	__u64 guards[2], panic, defer;
	__u64 m;
	__u64 saved_sp, saved_pc;
};
