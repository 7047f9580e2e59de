/* Unwinds Java frames as the collector does, in a memory image or in a stopped process. */
#pragma once

#include "runtime/hotspot/vm_structs.h"
#include "runtime/notices.h"
#include "support/memory_image.h"

/* An image that is to be walked has one at IMAGE_NOTES. */
struct java_sample {
	uint64_t symbols[VM_SYMBOLS];
	uint64_t tid;
	uint64_t stack_bytes; /* from the stack pointer on */
	struct user_registers registers;
};

struct java_walker {
	struct bd_profile *profile;
	uint64_t now;
	struct runtime_host host;
	struct runtime_notices notices;
	struct thread_names thread_names;
	struct runtime_process process;
	struct interpreter interpreter;
};

/* Running out of memory ends the program. */
void java_walker_init(struct java_walker *walker, const struct logger *log);
void java_walker_deinit(struct java_walker *walker);

/*
 * Takes a sample 10 ms after the last, and reads the JVM through `reader` as often as is asked for.
 * The stack comes from `stack`. Prints a line: "whole" or the cause of the cut, the thread's name,
 * and the frames as "name file:line" from the outermost on, all separated by tabs. A walk is whole
 * once it has left the JVM's code. Returns how many frames have names.
 */
size_t java_walk(struct java_walker *walker, const struct java_sample *sample,
		 struct runtime_reader *stack, struct runtime_reader *reader, FILE *file);
/* The same for the sample in an image. If the image has nothing else, the JVM has ended. */
size_t java_walk_image(struct java_walker *walker, struct memory_image *image, FILE *file);
