/*
 * Writes the output of `trace` and of a plain `top` to a reader that may be slow or gone. A
 * separate thread does the writing, so adding a line never blocks. If the profiled command writes
 * to the same place, its output is relayed by whole lines, so the two never mix within a line.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "command/session/session.h"

typedef VEC(char) byte_list;

/* A zeroed one may be given to live_log_deinit(). */
struct live_log {
	bool ready, running;
	int fd;
	bool is_file, is_terminal;
	int wake_fd;
	int relay[2]; /* our end and the command's, or -1 */
	pthread_t thread;

	pthread_mutex_t lock;
	byte_list queued;
	_Atomic size_t backlog; /* bytes that were added and are not yet written */
	_Atomic uint64_t written;
	_Atomic int error; /* the first failure to write; -EPIPE once the reader has gone */
	_Atomic bool ending, abandoned, ended;

	/* Only the writing thread uses the rest. */
	byte_list writing;
	byte_list relayed; /* a line of the command's that has no end yet */
	bool line_is_open; /* a part of such a line has been written already */
};

/* Writes to a duplicate of `fd`. */
int live_log_init(struct live_log *log, int fd, struct bd_error *error);
void live_log_deinit(struct live_log *log);

/* Before the command is forked: sets those of its `streams` that lead where the log does. */
int live_log_relay(struct live_log *log, int streams[3], struct bd_error *error);
/* Call it after the command has been forked. */
int live_log_start(struct live_log *log, struct bd_error *error);

/* Takes whole lines. The caller keeps `backlog` within bounds. */
void live_log_add(struct live_log *log, const char *lines, size_t size);

/*
 * Does session_finish(), and waits until all is written; after a signal, only while the reader
 * takes something each second. Prints what went wrong, a closed pipe aside. Returns our status.
 */
int live_log_finish_session(struct live_log *log, struct session *session, int status);
