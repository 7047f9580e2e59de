/* How to find the thread-local variables of one program or library, in any thread. */
#pragma once

#include <linux/types.h>

/* The ways in which ELF lets code reach them. A slot is a word that the dynamic loader fills in. */
enum thread_locals_model {
	THREAD_LOCALS_NONE,
	THREAD_LOCALS_FIXED,	  /* a program's own lie `offset` from the thread pointer */
	THREAD_LOCALS_OFFSET,	  /* the slot has a variable's distance from the thread pointer */
	THREAD_LOCALS_MODULE,	  /* it has an index in the thread's vector of blocks, the DTV */
	THREAD_LOCALS_DESCRIPTOR, /* it begins a TLS descriptor, which has one or the other */
};

struct thread_locals {
	__u64 slot;   /* counts from the interpreter's `base` */
	__s32 offset; /* from the variable that the slot is for to the start of the block */
	__u32 size;   /* of the block */
	__u16 model;
	__u16 is_musl;
	__u32 padding;
};
