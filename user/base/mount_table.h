/* The one reader of this process's mount table, /proc/self/mountinfo. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define MOUNT_TABLE_PATH "/proc/self/mountinfo"

/* The strings belong to the table. Paths have the kernel's escapes undone. */
struct mount_entry {
	uint64_t id;
	dev_t device;
	char *root;  /* the directory of the file system that the mount shows */
	char *point; /* where it is mounted, from our root */
	const char *type;
	const char *options; /* of the file system, separated by commas */
};

struct mount_table {
	char *text, *rest;
};

/* Returns 0 or a negative errno. A table that could not be read is empty. */
int mount_table_init(struct mount_table *table);
void mount_table_deinit(struct mount_table *table);
/* Gives the mounts in the kernel's order, and returns false after the last. */
bool mount_table_next(struct mount_table *table, struct mount_entry *mount);

/* The id of the mount that holds a file, or 0 if it is not known. "" means `directory` itself. */
uint64_t mount_id_of(int directory, const char *path);
