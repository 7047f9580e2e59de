/* One look at a JVM: at the code and the methods that some samples may have been running. */
#pragma once

#include "runtime/hotspot/blobs.h"
#include "runtime/hotspot/code_heap.h"
#include "runtime/hotspot/counters.h"
#include "runtime/hotspot/threads.h"

enum verdict {
	VERDICT_NONE, /* it was not looked at, or another request covers it */
	VERDICT_SAME,
	VERDICT_GONE,
	VERDICT_NEW,
};

struct code_request {
	uint64_t pc;
	struct blob_identity known; /* of the blob that was there before, or zeros */
	uint64_t known_hash;	    /* if its code is to be compared too */
	enum verdict verdict;
	struct blob *found; /* with VERDICT_NEW, until it is taken */
};

struct method_request {
	uint64_t address;
	bool is_trusted; /* it need not be read again, unless a class has been unloaded */
	enum verdict verdict;
	struct java_method *found;
};

/* What each reading tells of the JVM as a whole. */
struct jvm_facts {
	unsigned int release; /* 0 until its tables have been read */
	struct code_heaps heaps;
	uint64_t call_stub_return, boot_loader;
	struct free_epochs epochs; /* as they were after all else had been read */
};

/* It serves all readings of one JVM. A zeroed one with its `symbols` is ready. */
struct jvm_reading {
	uint64_t symbols[VM_SYMBOLS];
	struct vm_layout layout;
	struct jvm_counters counters;
	struct thread_fields thread_fields;
	struct method_cache compiled_methods;

	VEC(struct code_request) code; /* in the order of their addresses */
	VEC(struct method_request) methods;
	java_threads threads;
	VEC(uint32_t) new_tids; /* more threads to name, whose own ids are not known yet */

	struct jvm_facts facts;
	bool is_gone;
	int status; /* 0, -ENOMEM, or -ENOTSUP with an `error` */
	struct bd_error error;
};

void jvm_read(struct jvm_reading *reading, struct runtime_reader *reader);
/* Drops the requests and what they have found. */
void jvm_reading_clear(struct jvm_reading *reading);
void jvm_reading_destroy(struct jvm_reading *reading);
