#include "collector/delivery/chunks.h"

#include "base/util.h"

#define QUEUED_BYTES_MAX (256 * MIB)

struct queued_chunk {
	struct mail mail;
	struct bd_aux_chunk shown;
	char contents[]; /* all that `shown` points to */
};

bool chunk_post(struct mailbox *mailbox, const struct bd_aux_chunk *chunk)
{
	size_t comm_size = strlen(chunk->comm) + 1, container_size = strlen(chunk->container) + 1;
	size_t size = sizeof(struct queued_chunk) + chunk->length + comm_size + container_size;
	struct queued_chunk *copy = malloc(size);

	if (!copy)
		return false;

	char *comm = copy->contents + chunk->length;

	copy->mail = (struct mail){.destroy = free, .size = size};
	copy->shown = *chunk;
	copy->shown.bytes = memcpy(copy->contents, chunk->bytes, chunk->length);
	copy->shown.comm = memcpy(comm, chunk->comm, comm_size);
	copy->shown.container = memcpy(comm + comm_size, chunk->container, container_size);
	return mailbox_post(mailbox, MAIL_CHUNKS, &copy->mail, QUEUED_BYTES_MAX);
}

void chunks_deliver(struct mailbox *mailbox, bd_aux_fn *callback, void *context)
{
	struct mail_queue chunks = mailbox_take(mailbox, MAIL_CHUNKS);

	queue_drain(mail, &chunks) {
		if (callback)
			callback(context, &((struct queued_chunk *)mail)->shown);
		free(mail);
	}
}
