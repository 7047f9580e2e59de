/* The kernel's tables of interpreters, and reading a blocked thread's frames from outside. */
#pragma once

#include "base/map.h"
#include "event/record.h"
#include "shared/interpreter.h"

/* It borrows from the loaded BPF object. Any thread may use it. */
struct interpreter_tables {
	int files_fd, spaces_fd;
	volatile __u8 *in_use;
};

/* From now on each process that maps this part of the file gets the interpreter at once. */
void interpreter_tables_add_file(const struct interpreter_tables *tables,
				 const struct file_identity *file, uint64_t offset,
				 const struct interpreter *interpreter);
void interpreter_tables_attach(const struct interpreter_tables *tables, uint64_t space,
			       const struct interpreter *interpreter);
void interpreter_tables_detach(const struct interpreter_tables *tables, uint64_t space);

/* The most that outside_reader_add() appends. */
#define INTERPRETED_SECTION_MAX                                                                    \
	(sizeof(struct ring_section) + sizeof(struct interpreted_stack) +                          \
	 INTERPRETED_DEPTH_MAX * sizeof(struct interpreted_frame))

struct outside_reader {
	int spaces_fd; /* owned */
	struct outside_walk *walk;
	struct map thread_indexes;    /* by address space */
	struct map described;	      /* by key */
	struct record_list functions; /* which the frames refer to */
};

/* Appends the thread's interpreted frames at `end` as a section, and returns the new end. */
uint8_t *outside_reader_add(struct outside_reader *reader, const struct ring_record *record,
			    uint64_t thread_pointer, uint8_t *end);
void outside_reader_deinit(struct outside_reader *reader);
