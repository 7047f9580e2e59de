/*
 * Gives a runtime access to its process during one reading. The process keeps running, so a runtime
 * must validate what it reads. But no runtime is given what was read from another process with the
 * same pid, or after an exec: see collector/runtimes/readings.c. Calls may block.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"

/* The most memory that one reading may read, however the process's structures are linked. */
#define READING_BYTES_MAX (128 * MIB)
#define READER_PAGE_BYTES (4 * KIB)

struct runtime_reader {
	const struct logger *log;
	uint32_t pid, tid;
	uint64_t seen_at;
	int proc, memory;
	bool is_gone;  /* the address space has ended, so `memory` must not be opened */
	bool has_read; /* some bytes have come from `memory` */
	size_t bytes_left;
	struct page_cache *cache;
	/* Where the bytes come from. Tests replace the process with an image of it. */
	ssize_t (*fetch)(struct runtime_reader *reader, uint64_t address, void *to, size_t size);
	void *source;
};

/* The process had its pid at the time `seen_at`. `tid` is one of its threads, or was lately. */
void runtime_reader_init(struct runtime_reader *reader, uint32_t pid, uint32_t tid,
			 uint64_t seen_at, const struct logger *log);
void runtime_reader_deinit(struct runtime_reader *reader);

/* Returns the process's directory in /proc, which the reader closes, or -ESRCH. */
int runtime_reader_proc(struct runtime_reader *reader);
/* Whether the address space that `memory` reads still exists. It opens that if it has to. */
bool runtime_reader_is_alive(struct runtime_reader *reader);
/* The id that a thread has in its own pid namespace, or 0. */
uint32_t runtime_reader_own_tid(struct runtime_reader *reader, uint32_t tid);

/*
 * Returns how many bytes it has read, which is fewer than `size` where the mapping ends. Fails with
 * -EFAULT if nothing is mapped there, -ESRCH if the process is gone or may not be read, and -E2BIG
 * past READING_BYTES_MAX. It always reads afresh.
 */
ssize_t runtime_read(struct runtime_reader *reader, uint64_t address, void *to, size_t size);

/*
 * Reads all the bytes, or zeroes `to` and returns false. Small reads go through a cache of pages,
 * so they show each page as it was when this reading first touched it.
 */
bool runtime_read_exact(struct runtime_reader *reader, uint64_t address, void *to, size_t size);
/* Empties the cache, before something is read again to see whether it has changed. */
void runtime_reader_forget(struct runtime_reader *reader);

/* An unsigned number of 1 to 8 bytes, through the cache; 0 if it cannot be read. */
static inline uint64_t runtime_read_uint(struct runtime_reader *reader, uint64_t address,
					 size_t size)
{
	uint64_t value = 0;

	runtime_read_exact(reader, address, &value, MIN(size, sizeof(value)));
	return value;
}

static inline uint64_t runtime_read_u64(struct runtime_reader *reader, uint64_t address)
{
	return runtime_read_uint(reader, address, sizeof(uint64_t));
}

static inline uint32_t runtime_read_u32(struct runtime_reader *reader, uint64_t address)
{
	return runtime_read_uint(reader, address, sizeof(uint32_t));
}

/* Reads a terminated string through the cache. False, with `to` empty, if it does not fit. */
bool runtime_read_string(struct runtime_reader *reader, uint64_t address, char *to,
			 size_t capacity);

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
