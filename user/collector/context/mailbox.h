/*
 * The one way from the library's threads to the embedder, whose callbacks may run only inside its
 * own calls. Any thread posts mail, and bd_collector_step() takes it. Each kind of mail has a
 * channel with its own order and limit, so that a flood of one kind displaces no other.
 */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/queue.h"

enum channel_kind {
	CHANNEL_MESSAGES,    /* lines for the log */
	CHANNEL_OCCURRENCES, /* see delivery/occurrences.h */
	CHANNEL_CHUNKS,	     /* see delivery/chunks.h */
	CHANNEL_KINDS,
};

/* The first member of whatever is posted. */
struct mail {
	struct mail *next;
	void (*destroy)(void *mail);
	size_t size;	  /* in the unit of its channel's limit */
	bool is_optional; /* losing it is not counted */
};

/* A bounded queue that owns its mail. A zeroed one is empty. */
struct channel {
	QUEUE(struct mail);
	size_t size;
	size_t lost; /* how much mail found it full */
};

struct mailbox {
	pthread_mutex_t lock;
	int fd;		   /* an eventfd, readable when there is something to deliver */
	struct logger log; /* posts messages */
	struct channel channels[CHANNEL_KINDS];
	struct bd_error failure; /* only the first is kept */
};

int mailbox_init(struct mailbox *mailbox);
void mailbox_deinit(struct mailbox *mailbox);

/*
 * Takes `mail` over. If the channel's size has reached `limit`, or if `mail` is NULL for want of
 * memory, it counts as lost and the result is false.
 */
bool mailbox_post(struct mailbox *mailbox, enum channel_kind kind, struct mail *mail, size_t limit);
/* Reports that collecting has broken down. */
void mailbox_fail(struct mailbox *mailbox, int code, const char *action);

/*
 * Clears the descriptor, writes the messages to `log`, and returns the failure if there has been
 * one. The caller must then take the other channels too, or it will not be woken for them again.
 */
int mailbox_deliver(struct mailbox *mailbox, const struct logger *log, struct bd_error *error);
/* Empties a channel, and returns what it held. */
struct channel mailbox_take(struct mailbox *mailbox, enum channel_kind kind);

/* A logger that keeps one thread's messages in a channel of its own, as a job's are kept. */
struct logger message_list_logger(struct channel *messages);
bool message_list_has_warning(const struct channel *messages);
/* Writes the messages to `log`, which may be NULL, and empties the channel. */
void message_list_flush(struct channel *messages, const struct logger *log);
