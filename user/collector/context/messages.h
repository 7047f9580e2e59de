/* Log lines on their way from the library's threads to the thread that may run the callback. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/vec.h"

/* A zeroed one is empty. Past a limit, lines are counted and not kept. */
struct message_list {
	VEC(struct message {
		enum bd_log_level level;
		char *text;
	})
	lines;
	size_t left_out;
};

/* A logger that appends to `list`, for one thread. */
struct logger message_list_logger(struct message_list *list);
/* Writes the lines to `log`, which may be NULL, and empties the list. */
void message_list_flush(struct message_list *list, const struct logger *log);

struct mailbox {
	pthread_mutex_t lock;
	int fd;		   /* an eventfd, readable when there is something to deliver */
	struct logger log; /* for any thread */
	struct message_list list;
	struct bd_error failure; /* the first */
};

int mailbox_init(struct mailbox *mailbox);
void mailbox_deinit(struct mailbox *mailbox);
/* Reports that collecting has broken down. Any thread. */
void mailbox_fail(struct mailbox *mailbox, int code, const char *action);
/* Writes the waiting lines to `log`, and returns the failure, if there has been one. */
int mailbox_deliver(struct mailbox *mailbox, const struct logger *log, struct bd_error *error);
