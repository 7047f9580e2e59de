/*
 * Gives a runtime access to its process during one reading. Nothing is opened until it is needed,
 * and another process that has reused the pid is never read. The process keeps running, and may
 * even have called exec since its last sample, so a runtime must validate what it reads. Calls may
 * block.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The most memory that one reading may read, however the process's structures are linked. */
#define READING_BYTES_MAX (128 * MIB)

struct runtime_reader {
	const struct logger *log;
	uint32_t pid, tid;
	uint64_t seen_at;
	int proc, memory;
	size_t bytes_left;
};

/* The process had its pid at the time `seen_at`. `tid` is one of its threads, or was lately. */
void runtime_reader_init(struct runtime_reader *reader, uint32_t pid, uint32_t tid,
			 uint64_t seen_at, const struct logger *log);
void runtime_reader_deinit(struct runtime_reader *reader);

/* Returns the process's directory in /proc, which the reader closes, or -ESRCH. */
int runtime_reader_proc(struct runtime_reader *reader);
/*
 * Returns how many bytes it has read, which is fewer than `size` where the mapping ends. Fails with
 * -EFAULT if nothing is mapped there, -ESRCH if the process is gone or may not be read, and -E2BIG
 * past READING_BYTES_MAX.
 */
ssize_t runtime_read(struct runtime_reader *reader, uint64_t address, void *to, size_t size);

/*
 * Opens the directory in /proc of the process that had `pid` at `seen_at`, or gives -ESRCH. `born`
 * gets the time at which it began. Both times are on the samples' clock.
 */
int runtime_open_process(uint32_t pid, uint64_t seen_at, uint64_t *born);
/*
 * Opens `name` in the directory of the thread `tid`, or else in `proc` itself. Either thread may
 * have exited before the other. Returns -1 on failure.
 */
int runtime_open_in_thread(int proc, uint32_t tid, const char *name, int flags);
