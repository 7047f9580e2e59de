/* Sends chunks of hardware trace through the mailbox to the embedder's callback. */
#pragma once

#include "collector/context/mailbox.h"

/* Posts a copy. Returns false if the embedder is too far behind, or for want of memory. */
bool chunk_post(struct mailbox *mailbox, const struct bd_aux_chunk *chunk);
/* `callback` may be NULL. */
void chunks_deliver(struct mailbox *mailbox, bd_aux_fn *callback, void *context);
