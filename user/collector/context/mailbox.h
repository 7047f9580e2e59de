/*
 * The library's threads reach the embedder only through the mailbox, because callbacks may run only
 * inside the embedder's own calls. Any thread posts mail, and bd_collector_step() takes it. Each
 * kind of mail has its own queue and limit, so that a flood of one kind displaces no other.
 */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/queue.h"

enum mail_kind {
	MAIL_MESSAGES,	  /* lines for the log */
	MAIL_OCCURRENCES, /* see delivery/occurrences.h */
	MAIL_CHUNKS,	  /* see delivery/chunks.h */
	MAIL_KINDS,
};

/* The first member of whatever is posted. */
struct mail {
	struct mail *next;
	void (*destroy)(void *mail);
	size_t size;	  /* in the unit of its queue's limit */
	bool is_optional; /* losing it is not counted */
};

/* A bounded queue that owns its mail. A zeroed one is empty. */
struct mail_queue {
	QUEUE(struct mail);
	size_t size;
	size_t lost; /* the number of items dropped because the queue was full */
};

struct mailbox {
	pthread_mutex_t lock;
	int fd;		   /* an eventfd, readable when there is something to deliver */
	struct logger log; /* posts messages */
	struct mail_queue queues[MAIL_KINDS];
	struct bd_error failure; /* only the first is kept */
};

/* mailbox_deinit() may be called even if this fails. */
int mailbox_init(struct mailbox *mailbox);
void mailbox_deinit(struct mailbox *mailbox);

/*
 * Takes `mail` over. If the queue's size has reached `limit`, or if `mail` is NULL for want of
 * memory, it counts as lost and the result is false.
 */
bool mailbox_post(struct mailbox *mailbox, enum mail_kind kind, struct mail *mail, size_t limit);
/* Reports that collecting has broken down. */
void mailbox_fail(struct mailbox *mailbox, int code, const char *action);

/*
 * Clears the descriptor, writes the messages to `log`, and returns the failure if there has been
 * one. The caller must then take the other queues too, or it will not be woken for them again.
 */
int mailbox_deliver(struct mailbox *mailbox, const struct logger *log, struct bd_error *error);
/* Empties a queue, and returns what it held. */
struct mail_queue mailbox_take(struct mailbox *mailbox, enum mail_kind kind);

/* A logger that keeps one thread's messages in a queue of its own, as a job's are kept. */
struct logger message_list_logger(struct mail_queue *messages);
bool message_list_has_warning(const struct mail_queue *messages);
/* Writes the messages to `log`, which may be NULL, and empties the queue. */
void message_list_flush(struct mail_queue *messages, const struct logger *log);
