/*
 * Remembers a directory that is needed later, perhaps after its process has ended. The directory is
 * held open if that cannot make an `umount` fail, and is otherwise reopened by its path. Calls may
 * block.
 */
#pragma once

#include <stdint.h>

struct kept_directory {
	int fd;	    /* or -1 */
	char *path; /* or NULL */
	uint64_t mount, inode;
};

#define KEPT_DIRECTORY_NONE ((struct kept_directory){.fd = -1})

/* Takes `fd` over, which may be negative. */
struct kept_directory directory_keep(int fd);
/* Never blocks. Without memory or descriptors, the copy refers to no directory. */
struct kept_directory directory_duplicate(const struct kept_directory *directory);
/* A new O_PATH descriptor, or -1. */
int directory_open(const struct kept_directory *directory);
void directory_release(struct kept_directory *directory);
