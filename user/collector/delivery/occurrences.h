/* Occurrences on their way from the pipeline's thread to the thread that may run the callback. */
#pragma once

#include <pthread.h>

#include "base/vec.h"
#include "capture/events/spec.h"

/* It owns all that `shown` points to. */
struct occurrence {
	struct occurrence *next;
	struct bd_occurrence shown;
	struct bd_task task;
	const struct event_spec *spec; /* decodes `bytes`; may be NULL */
	VEC(struct bd_field) fields;
	VEC(struct bd_frame) frames;
	VEC(char *) texts;
	size_t size;
	uint8_t bytes[];
};

/* NULL without memory. */
struct occurrence *occurrence_create(const void *bytes, size_t size);
void occurrence_destroy(struct occurrence *occurrence);
/* A clean copy that lives as long as the occurrence; "" without memory. */
const char *occurrence_text(struct occurrence *occurrence, const char *text);

/* Shows a copy of `task`. */
void occurrence_set_task(struct occurrence *occurrence, struct bd_task task);

struct occurrence_queue {
	pthread_mutex_t lock;
	int wake_fd; /* an eventfd; not owned */
	struct occurrence *first, *last;
	size_t count, limit;
	uint64_t unread; /* given up since the last one that was queued */
};

void occurrence_queue_init(struct occurrence_queue *queue, int wake_fd, size_t limit);
void occurrence_queue_deinit(struct occurrence_queue *queue);
/* Takes it over. If the reader is too far behind, it is given up and counted. */
void occurrence_queue_push(struct occurrence_queue *queue, struct occurrence *occurrence);
void occurrence_queue_deliver(struct occurrence_queue *queue, bd_occurrence_fn *callback,
			      void *context);
