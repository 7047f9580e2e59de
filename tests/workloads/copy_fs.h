/* The operations of a FUSE file system in which every name is a copy of one file. */
#pragma once

#define FUSE_USE_VERSION 31

#include <errno.h>
#include <fuse3/fuse.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

/* The program opens it. */
static int original;

static inline int copy_getattr(const char *path, struct stat *status,
			       struct fuse_file_info *file __attribute__((unused)))
{
	CHECK(fstat(original, status) == 0);
	if (strcmp(path, "/") == 0)
		status->st_mode = S_IFDIR | 0755;
	return 0;
}

static inline int copy_read(const char *path __attribute__((unused)), char *bytes, size_t size,
			    off_t offset, struct fuse_file_info *file __attribute__((unused)))
{
	ssize_t got = pread(original, bytes, size, offset);

	return got < 0 ? -errno : (int)got;
}
