/* Walks a blocked thread's interpreted frames from user space, with the code that BPF runs. */
#pragma once

#include "base/map.h"
#include "event/record.h"
#include "shared/interpreter.h"

/* Returns how many bytes it has read, which is fewer than `size` at an unmapped page. */
size_t remote_read(uint32_t tid, uint64_t address, void *to, size_t size);

/* The most that remote_reader_add() appends. */
#define INTERPRETED_SECTION_MAX                                                                    \
	(2 * sizeof(struct ring_section) + sizeof(struct sample_labels) + LABEL_BYTES_MAX +        \
	 sizeof(struct interpreted_stack) +                                                        \
	 INTERPRETED_DEPTH_MAX * sizeof(struct interpreted_frame))

struct remote_reader {
	int spaces_fd;
	struct remote_walk *walk;
	struct map thread_indexes;    /* by interpreter_key() */
	struct map described;	      /* by key */
	struct record_list functions; /* the functions that the frames refer to */
};

/* Takes over `spaces_fd`, a descriptor of the BPF map `interpreters`. */
void remote_reader_init(struct remote_reader *reader, int spaces_fd);
/* Appends the thread's labels and interpreted frames at `end` as sections, and returns the new end.
 */
uint8_t *remote_reader_add(struct remote_reader *reader, const struct ring_record *record,
			   uint64_t thread_pointer, uint8_t *end);
void remote_reader_deinit(struct remote_reader *reader);
