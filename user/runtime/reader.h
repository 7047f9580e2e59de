/*
 * A runtime's access to its process during one reading. Nothing is opened until it is needed, and
 * a process that has merely got the same pid is never read. Calls may block.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The most memory that one reading may read, however the process's structures are linked. */
#define READING_BYTES_MAX (128 * MIB)

struct runtime_reader {
	const struct logger *log;
	uint32_t pid;
	uint64_t seen_at;
	int proc, memory;
	size_t bytes_left;
};

/* The process had its pid at the time `seen_at`. */
void runtime_reader_init(struct runtime_reader *reader, uint32_t pid, uint64_t seen_at,
			 const struct logger *log);
void runtime_reader_deinit(struct runtime_reader *reader);

/* The process's directory in /proc, which the reader closes; or -ESRCH. */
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
