/* Reads the names of a JVM's threads from their java.lang.Thread objects. */
#pragma once

#include "base/vec.h"
#include "runtime/hotspot/vm_structs.h"

/* The offsets of three fields. A zeroed one has not found them yet. */
struct thread_fields {
	uint32_t name, value, coder;
};

struct java_thread {
	uint32_t own_tid;
	bool is_checked; /* a second look has given the same name */
	uint64_t address;
	char *name; /* to be freed */
};

typedef VEC(struct java_thread) java_threads;

/* Names the threads, which are in the order of their ids. One that cannot be read is left alone. */
void threads_read_names(java_threads *threads, struct thread_fields *fields, struct vm *vm);
