#include "runtime/reader.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/proc.h"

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

void runtime_reader_init(struct runtime_reader *reader, uint32_t pid, uint32_t tid,
			 uint64_t seen_at, const struct logger *log)
{
	*reader = (struct runtime_reader){log, pid, tid, seen_at, -1, -1, READING_BYTES_MAX};
}

void runtime_reader_deinit(struct runtime_reader *reader)
{
	close_fd(&reader->proc);
	close_fd(&reader->memory);
}

int runtime_reader_proc(struct runtime_reader *reader)
{
	if (reader->proc < 0)
		reader->proc = runtime_open_process(reader->pid, reader->seen_at, &(uint64_t){0});
	return reader->proc;
}

ssize_t runtime_read(struct runtime_reader *reader, uint64_t address, void *to, size_t size)
{
	if (size > reader->bytes_left)
		return -E2BIG;
	reader->bytes_left -= size;
	if (reader->memory < 0)
		reader->memory = runtime_open_in_thread(runtime_reader_proc(reader), reader->tid,
							"mem", O_RDONLY);

	ssize_t got = reader->memory < 0 ? 0 : pread(reader->memory, to, size, (off_t)address);

	/* The memory of a process that has ended reads as an empty file. */
	if (!got && size)
		return -ESRCH;
	return got < 0 ? -EFAULT : got;
}
