#include "collector/delivery/aux_queue.h"

#include <sys/eventfd.h>

#include "base/util.h"

#define QUEUED_BYTES_MAX (256 * MIB)

struct queued_chunk {
	struct queued_chunk *next;
	struct bd_aux_chunk shown;
	char contents[]; /* all that `shown` points to */
};

void aux_queue_init(struct aux_queue *queue, int wake_fd)
{
	*queue = (struct aux_queue){.wake_fd = wake_fd};
	pthread_mutex_init(&queue->lock, NULL);
}

void aux_queue_deinit(struct aux_queue *queue)
{
	aux_queue_deliver(queue, NULL, NULL);
	pthread_mutex_destroy(&queue->lock);
}

bool aux_queue_push(struct aux_queue *queue, const struct bd_aux_chunk *chunk)
{
	size_t comm_size = strlen(chunk->comm) + 1, container_size = strlen(chunk->container) + 1;
	size_t size = sizeof(struct queued_chunk) + chunk->length + comm_size + container_size;
	AUTO_FREE struct queued_chunk *copy = malloc(size);

	if (!copy)
		return false;

	char *comm = copy->contents + chunk->length;

	copy->next = NULL;
	copy->shown = *chunk;
	copy->shown.bytes = memcpy(copy->contents, chunk->bytes, chunk->length);
	copy->shown.comm = memcpy(comm, chunk->comm, comm_size);
	copy->shown.container = memcpy(comm + comm_size, chunk->container, container_size);
	pthread_mutex_lock(&queue->lock);

	bool was_empty = !queue->first, has_room = queue->bytes < QUEUED_BYTES_MAX;

	if (has_room) {
		*(was_empty ? &queue->first : &queue->last->next) = copy;
		queue->last = TAKE(copy);
		queue->bytes += size;
	}
	pthread_mutex_unlock(&queue->lock);
	if (was_empty)
		eventfd_write(queue->wake_fd, 1);
	return has_room;
}

void aux_queue_deliver(struct aux_queue *queue, bd_aux_fn *callback, void *context)
{
	pthread_mutex_lock(&queue->lock);

	struct queued_chunk *chunk = TAKE(queue->first);

	queue->bytes = 0;
	pthread_mutex_unlock(&queue->lock);
	for (struct queued_chunk *next; chunk; chunk = next) {
		next = chunk->next;
		if (callback)
			callback(context, &chunk->shown);
		free(chunk);
	}
}
