/*
 * Finds the perf map and the jitdump file of a process in its own mount namespace, and checks that
 * they are its own. This still works after the process and its container have gone. Calls may
 * block.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "binary/directory.h"

#define JIT_OWNER_USERS 4

struct jit_owner {
	int proc, root, tmp;			   /* directories, or -1 */
	struct kept_directory kept_root, kept_tmp; /* `root` and `tmp`, while it is suspended */
	uint32_t pid, inner_pid;
	uint64_t born;	    /* on the samples' clock */
	bool foreign_clock; /* it is in another time namespace */
	/* As of the last jit_owner_refresh() that succeeded. */
	uid_t user;
	gid_t group;
	bool catches_quit;
	/* All the users that it has been seen to run as. */
	uid_t users[JIT_OWNER_USERS];
	size_t user_count;
};

#define JIT_OWNER_CLOSED                                                                           \
	((struct jit_owner){.proc = -1,                                                            \
			    .root = -1,                                                            \
			    .tmp = -1,                                                             \
			    .kept_root = KEPT_DIRECTORY_NONE,                                      \
			    .kept_tmp = KEPT_DIRECTORY_NONE})

/* `tid` was a thread of the process at `time`. -ESRCH if the process is gone. */
int jit_owner_open(struct jit_owner *owner, uint32_t pid, uint32_t tid, uint64_t time);
void jit_owner_close(struct jit_owner *owner);
/* While it is suspended it holds nothing that would make `umount` fail, and can open no file. */
void jit_owner_suspend(struct jit_owner *owner);
void jit_owner_resume(struct jit_owner *owner);
/* Reads the process's user and signal handlers again. Returns false once it is gone. */
bool jit_owner_refresh(struct jit_owner *owner);

/*
 * These return a descriptor for reading, or a negative errno. For a file that is there but is not
 * the process's own, they also say why in `refusal`.
 */
int jit_owner_open_map(const struct jit_owner *owner, const char **refusal);
int jit_owner_open_dump(const struct jit_owner *owner, const char *path, const char **refusal);
