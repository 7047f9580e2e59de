#include "capture/bpf/hook_check.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define AREA_PAGES 16
#define CODE (PROT_READ | PROT_EXEC)

struct hook_trial {
	struct programs *programs;
	char *area;
	size_t page;
	int fd;
	uint64_t inode;
};

static void *at(const struct hook_trial *trial, size_t page)
{
	return trial->area + page * trial->page;
}

/*
 * Whether the latest call reported these pages, from this page of the file on. They may have merged
 * with the mapping before them.
 */
static bool reported(const struct hook_trial *trial, size_t first, size_t count, size_t file_page)
{
	CLEANUP(record_list_clear) struct record_list records = {0};
	uint64_t start = (uintptr_t)at(trial, first), end = (uintptr_t)at(trial, first + count);
	bool right = false;

	programs_read_metadata(trial->programs, &records);
	queue_for_each(record, &records) {
		const struct mapping_record *mapping = &record->mapping;

		if (record->kind == RECORD_MAPPING && mapping->start < end && mapping->end > start)
			right = mapping->start <= start && mapping->end == end &&
				mapping->offset + (start - mapping->start) ==
					file_page * trial->page &&
				mapping->file.inode == trial->inode;
	}
	return right;
}

static bool map(const struct hook_trial *trial, size_t first, size_t count, int protection,
		size_t file_page)
{
	return mmap(at(trial, first), count * trial->page, protection, MAP_PRIVATE | MAP_FIXED,
		    trial->fd, (off_t)(file_page * trial->page)) != MAP_FAILED;
}

/* The pages are never touched, so they may lie past the file's end. */
static bool run(const struct hook_trial *trial)
{
	size_t page = trial->page;

	if (!map(trial, 1, 5, CODE, 0) || !reported(trial, 1, 5, 0))
		return false;
	/* This extends that mapping, and makes no new one. */
	if (!map(trial, 6, 1, CODE, 5) || !reported(trial, 6, 1, 5))
		return false;
	/* Into the middle of a mapping. */
	if (!map(trial, 3, 1, CODE, 9) || !reported(trial, 3, 1, 9))
		return false;
	/* A change in place, which stores nothing into the tree. */
	if (!map(trial, 8, 2, PROT_READ, 3) || mprotect(at(trial, 8), 2 * page, CODE) ||
	    !reported(trial, 8, 2, 3))
		return false;
	return mremap(at(trial, 8), 2 * page, 3 * page, MREMAP_MAYMOVE | MREMAP_FIXED,
		      at(trial, 12)) != MAP_FAILED &&
	       reported(trial, 12, 3, 3);
}

bool mapping_hook_works(struct programs *programs)
{
	AUTO_CLOSE int fd = memfd_create("backdraft-check", MFD_CLOEXEC);
	struct hook_trial trial = {.programs = programs, .page = getpagesize(), .fd = fd};
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return false;
	trial.inode = status.st_ino;
	trial.area =
		mmap(NULL, AREA_PAGES * trial.page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (trial.area == MAP_FAILED)
		return false;

	bool works = run(&trial);

	/* The move left a hole, which another thread may have filled by now. */
	munmap(trial.area, (works ? 8 : AREA_PAGES) * trial.page);
	if (works)
		munmap(at(&trial, 10), (AREA_PAGES - 10) * trial.page);
	return works;
}
