/*
 * Takes a snapshot on another thread. It may wait seconds for names, and the screen must keep
 * answering keys meanwhile.
 */
#pragma once

#include <pthread.h>

#include "command/session/session.h"
#include "command/top/table.h"

/* A zeroed one is idle. */
struct top_fetch {
	struct session *session;
	int done_fd; /* an eventfd, readable once top_fetch_finish() will not wait */
	pthread_t thread;
	uint64_t started_at; /* 0 while idle */
	struct top_snapshot snapshot;
	struct bd_error error;
};

/* Borrows the session's collector until top_fetch_finish(). */
int top_fetch_start(struct top_fetch *fetch, struct bd_error *error);
bool top_fetch_is_done(const struct top_fetch *fetch);
/* Leaves the result in `fetch->snapshot`, in place of the one before. */
int top_fetch_finish(struct top_fetch *fetch, struct bd_error *error);
