/* Runs the walks that BPF runs, but in a memory image or in a stopped process of the test's. */
#pragma once

#include "runtime/functions.h"
#include "support/memory_image.h"

/* What a walk starts from. An image that is to be walked has one at IMAGE_NOTES. */
struct walk_start {
	struct interpreter interpreter;
	uint64_t thread_pointer;
	uint64_t registers[REGISTER_COUNT];
};

struct walked {
	struct sample_record sample; /* only `interpreted` is set, which may be NULL */
	struct functions functions;
	struct interpreter_walk *walk;
	/* V8's frames are named at once, since that reads the memory too. */
	char *printed;
	size_t named;
};

void walk_through(struct runtime_reader *reader, const struct walk_start *start,
		  struct walked *walked);
/* The same, from the start that the image holds. */
void walk_image(struct memory_image *image, struct walked *walked);
void walked_deinit(struct walked *walked);

/*
 * Prints "name\tfile\tline" for each frame, outermost first, after "[truncated]" if the walk was
 * cut. Returns how many have names.
 */
size_t walked_print(struct walked *walked, FILE *file);

/* Finds the first runtime that a process's files are recognised as. False if there is none. */
bool recognise_in_process(pid_t pid, struct interpreter *interpreter);
/* Reads the registers of a thread that ptrace has stopped. */
bool traced_registers(pid_t tid, uint64_t registers[REGISTER_COUNT], uint64_t *thread_pointer);
