/* Chunks of trace on their way from the pipeline's thread to the one that may run the callback. */
#pragma once

#include <pthread.h>

#include "backdraft.h"

struct queued_chunk;

struct aux_queue {
	pthread_mutex_t lock;
	int wake_fd; /* an eventfd; not owned */
	struct queued_chunk *first, *last;
	size_t bytes;
};

void aux_queue_init(struct aux_queue *queue, int wake_fd);
void aux_queue_deinit(struct aux_queue *queue);
/* Copies the chunk. False if the reader is too far behind, or without memory. */
bool aux_queue_push(struct aux_queue *queue, const struct bd_aux_chunk *chunk);
/* `callback` may be NULL. */
void aux_queue_deliver(struct aux_queue *queue, bd_aux_fn *callback, void *context);
