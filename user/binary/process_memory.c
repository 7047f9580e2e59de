#include "binary/process_memory.h"

#include "base/file.h"
#include "base/proc.h"

#define CHUNK_BYTES (64 * KIB)
#define HEADER_BYTES (4 * KIB)

static int compare(int memory, uint64_t address, int fd, uint64_t offset, uint64_t size)
{
	AUTO_FREE uint8_t *theirs = malloc(2 * CHUNK_BYTES);

	if (!theirs)
		return -ENOMEM;
	for (uint64_t done = 0; done < size; done += CHUNK_BYTES) {
		size_t part = MIN(size - done, CHUNK_BYTES);
		uint8_t *ours = theirs + CHUNK_BYTES;

		if (read_exactly_at(memory, theirs, part, address + done))
			return -ESRCH;
		if (read_exactly_at(fd, ours, part, offset + done) ||
		    memcmp(theirs, ours, part) != 0)
			return -ESTALE;
	}
	return 0;
}

int process_maps_contents(const struct file_locator *locator, int fd)
{
	AUTO_CLOSE int memory = locate_memory(locator);
	uint64_t base = locator->identity.base, header = locator->start - (locator->offset - base);
	char magic[SELFMAG];
	struct statx status;

	if (memory < 0 || !file_status(fd, &status))
		return -ESRCH;
	if (status.stx_size <= MAX(locator->offset, base))
		return -ESTALE;

	int err = compare(memory, locator->start, fd, locator->offset,
			  MIN(MIN(locator->end - locator->start, CHUNK_BYTES),
			      status.stx_size - locator->offset));

	/* Some linkers put the text a page or two further from the header than in the file. */
	for (int page = 0; !err && page < 4; page++, header -= HEADER_BYTES) {
		if (!read_exactly_at(memory, magic, sizeof(magic), header) &&
		    memcmp(magic, ELFMAG, SELFMAG) == 0)
			return compare(memory, header, fd, base,
				       MIN(HEADER_BYTES, status.stx_size - base));
	}
	return err;
}

int process_holds_text(const struct file_locator *locator, const struct elf_file *file,
		       uint64_t offset)
{
	AUTO_CLOSE int memory = locate_memory(locator);

	return memory < 0 ? -ESRCH
			  : compare(memory, locator->start, file->fd, file->base + offset,
				    locator->end - locator->start);
}

uint64_t process_start_time(uint32_t pid)
{
	struct proc_stat stat;

	if (!proc_stat_of(pid, &stat))
		return 0;

	uint64_t tick = NS_PER_S / sysconf(_SC_CLK_TCK), start = stat.start_ticks * tick;

	/* Files are stamped by a clock that lags by up to a tick. */
	return clock_ns(CLOCK_REALTIME) - (clock_ns(CLOCK_BOOTTIME) - start) - tick;
}
