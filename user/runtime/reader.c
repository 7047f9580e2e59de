#include "runtime/reader.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/proc.h"

#define CACHED_PAGES 256
/* Even a read from the cache counts towards the limit, so that every loop ends soon. */
#define LEAST_CHARGE 16
/* A list of groups comes before the ids. */
#define STATUS_BYTES_MAX MIB

struct page_cache {
	uint64_t tags[CACHED_PAGES]; /* a page's number plus one, or 0 */
	uint16_t sizes[CACHED_PAGES];
	/* Allocated as they are used, since one large block is faulted in anew each time. */
	uint8_t *bytes[CACHED_PAGES];
};

int runtime_open_process(uint32_t pid, uint64_t seen_at, uint64_t *born)
{
	struct proc_stat stat;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u", pid);

	AUTO_CLOSE int proc = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (!proc_stat_at(proc, "stat", &stat))
		return -ESRCH;

	uint64_t start = stat.start_ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
	uint64_t now = now_ns(), age = clock_ns(CLOCK_BOOTTIME) - start;

	*born = now - MIN(now, age);
	return *born > seen_at ? -ESRCH : take_fd(&proc);
}

int runtime_open_in_thread(int proc, uint32_t tid, const char *name, int flags)
{
	char path[48];

	snprintf(path, sizeof(path), "task/%u/%s", tid, name);

	int fd = openat(proc, path, flags | O_CLOEXEC);

	return fd < 0 ? openat(proc, name, flags | O_CLOEXEC) : fd;
}

static ssize_t fetch_from_process(struct runtime_reader *reader, uint64_t address, void *to,
				  size_t size)
{
	if (reader->memory < 0 && !reader->is_gone)
		reader->memory = runtime_open_in_thread(runtime_reader_proc(reader), reader->tid,
							"mem", O_RDONLY);

	ssize_t got = reader->memory < 0 ? 0 : pread(reader->memory, to, size, (off_t)address);

	/* The memory of a process that has ended reads as an empty file. */
	if (!got && size)
		return -ESRCH;
	return got < 0 ? -EFAULT : got;
}

void runtime_reader_init(struct runtime_reader *reader, uint32_t pid, uint32_t tid,
			 uint64_t seen_at, const struct logger *log)
{
	*reader = (struct runtime_reader){log,
					  pid,
					  tid,
					  seen_at,
					  -1,
					  -1,
					  .bytes_left = READING_BYTES_MAX,
					  .fetch = fetch_from_process};
}

void runtime_reader_deinit(struct runtime_reader *reader)
{
	close_fd(&reader->proc);
	close_fd(&reader->memory);
	for (size_t slot = 0; reader->cache && slot < CACHED_PAGES; slot++)
		free(reader->cache->bytes[slot]);
	free(TAKE(reader->cache));
}

int runtime_reader_proc(struct runtime_reader *reader)
{
	if (reader->proc < 0)
		reader->proc = runtime_open_process(reader->pid, reader->seen_at, &(uint64_t){0});
	return reader->proc;
}

bool runtime_reader_is_alive(struct runtime_reader *reader)
{
	return reader->fetch(reader, 0, &(char){0}, 1) != -ESRCH;
}

uint32_t runtime_reader_own_tid(struct runtime_reader *reader, uint32_t tid)
{
	AUTO_FREE char *status = NULL;
	char path[32];

	snprintf(path, sizeof(path), "task/%u/status", tid);
	if (read_file_at(runtime_reader_proc(reader), path, STATUS_BYTES_MAX, &status, NULL))
		return 0;

	/* The line has an id for each namespace, and a kernel without namespaces has no line. */
	const char *line = strstr(status, "\nNSpid:\t");
	const char *last = line ? memrchr(line, '\t', strchrnul(line + 1, '\n') - line) : NULL;

	return last ? strtoul(last, NULL, 10) : tid;
}

static bool charge(struct runtime_reader *reader, size_t size)
{
	if (size > reader->bytes_left)
		return false;
	reader->bytes_left -= size;
	return true;
}

ssize_t runtime_read(struct runtime_reader *reader, uint64_t address, void *to, size_t size)
{
	ssize_t got = charge(reader, size) ? reader->fetch(reader, address, to, size) : -E2BIG;

	reader->has_read |= got > 0;
	return got;
}

void runtime_reader_forget(struct runtime_reader *reader)
{
	if (reader->cache)
		memset(reader->cache->tags, 0, sizeof(reader->cache->tags));
}

/* Returns how many bytes from `address` on are in its page of the cache, and where. */
static size_t cached_bytes(struct runtime_reader *reader, uint64_t address, const uint8_t **bytes)
{
	uint64_t page = address / READER_PAGE_BYTES, offset = address % READER_PAGE_BYTES;
	size_t slot = hash_u64(page) % CACHED_PAGES;
	struct page_cache *cache = reader->cache = reader->cache ?: calloc(1, sizeof(*cache));

	if (!cache || !charge(reader, LEAST_CHARGE) ||
	    !(cache->bytes[slot] = cache->bytes[slot] ?: malloc(READER_PAGE_BYTES)))
		return 0;
	if (cache->tags[slot] != page + 1) {
		ssize_t got = runtime_read(reader, address - offset, cache->bytes[slot],
					   READER_PAGE_BYTES);

		cache->tags[slot] = page + 1;
		cache->sizes[slot] = MAX(got, 0);
	}
	*bytes = cache->bytes[slot] + offset;
	return cache->sizes[slot] - MIN(cache->sizes[slot], offset);
}

static bool read_cached(struct runtime_reader *reader, uint64_t address, uint8_t *to, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		const uint8_t *bytes;

		part = cached_bytes(reader, address + done, &bytes);
		part = MIN(part, size - done);
		if (!part || !charge(reader, part - MIN(part, LEAST_CHARGE)))
			return false;
		memcpy(to + done, bytes, part);
	}
	return true;
}

bool runtime_read_exact(struct runtime_reader *reader, uint64_t address, void *to, size_t size)
{
	if (size > READER_PAGE_BYTES ? runtime_read(reader, address, to, size) == (ssize_t)size
				     : read_cached(reader, address, to, size))
		return true;
	memset(to, 0, size);
	return false;
}

bool runtime_read_string(struct runtime_reader *reader, uint64_t address, char *to, size_t capacity)
{
	for (size_t done = 0, part; done < capacity; done += part) {
		const uint8_t *bytes;

		part = cached_bytes(reader, address + done, &bytes);
		part = MIN(part, capacity - done);
		if (!part)
			break;
		if (memccpy(to + done, bytes, 0, part))
			return true;
		if (!charge(reader, part))
			break;
	}
	*to = 0;
	return false;
}
