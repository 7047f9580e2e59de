/*
 * Opens perf events, maps their rings, and reads them. A forward ring drops new records when it is
 * full; a backward ring (write_backward) overwrites the oldest.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/file.h"

/* Fields of `struct perf_event_attr` for an event that counts nothing and is always allowed. */
#define DUMMY_EVENT .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1

/* Close-on-exec. Returns the descriptor or a negative errno. */
int perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu);

struct perf_ring {
	int fd;
	struct perf_event_mmap_page *control; /* NULL until it is mapped */
	const uint8_t *data;
	size_t size; /* a power of two */
	/* A backward ring's head only falls. These are its values at earlier reads. */
	uint64_t consumed, seen;
};

/* Takes `fd` over, also on failure. A backward ring is mapped read-only, so that it overwrites. */
int perf_ring_map(struct perf_ring *ring, int fd, size_t size, bool backward);
/* Maps the ring's AUX area, and returns what mmap() does. The caller unmaps it. */
void *perf_ring_map_aux(struct perf_ring *ring, size_t size, bool overwrite);
/* Redirects the event `fd` to the ring, and adds it to `writers`. Closes it on failure. */
int perf_ring_add_writer(const struct perf_ring *ring, int fd, fd_list *writers);
/* A ring that was never mapped is allowed. */
void perf_ring_unmap(struct perf_ring *ring);

struct free_list;

/* Records in plain memory, where none wraps. A zeroed one is empty, and can be reused. */
struct ring_copy {
	VEC(uint8_t) bytes;
	VEC(uint32_t) offsets;	     /* of the whole records, oldest first */
	struct free_list *free_list; /* for the samples that are decoded from it, or NULL */
};

void ring_copy_deinit(struct ring_copy *copy);

static inline const struct perf_event_header *ring_copy_record(const struct ring_copy *copy,
							       size_t index)
{
	return (const void *)(copy->bytes.items + copy->offsets.items[index]);
}

/* Takes all that is unread, and gives its room back to the kernel. */
int forward_ring_read(struct perf_ring *ring, struct ring_copy *copy);

/* After a read that began at `tail`: whether a record of metadata may have found no room. */
bool forward_ring_has_filled(const struct perf_ring *ring, uint64_t tail);

bool backward_ring_has_unread(const struct perf_ring *ring);
/* The first step of a read: copies the unread bytes that the ring still holds. */
int backward_ring_copy(struct perf_ring *ring, struct ring_copy *copy);
/*
 * The second step: finds the records that are whole. Pausing a ring does not stop a writer that has
 * begun, and such a writer overwrites the oldest bytes before it moves the head. `margin` is the
 * most bytes that such writers can have in flight.
 */
int backward_ring_settle(struct perf_ring *ring, size_t margin, struct ring_copy *copy);
/* Has the records from `index` on read again, along with whatever follows them. */
void backward_ring_put_back(struct perf_ring *ring, const struct ring_copy *copy, size_t index);
