/* The user that a command is run as: the one that --user names, or else whoever called sudo. */
#pragma once

#include <sys/types.h>

#include "backdraft.h"

struct account {
	bool differs; /* it is not our own user; if false, nothing else is set */
	uid_t uid;
	gid_t gid;
	char name[256]; /* the number, for a user that the system does not list */
	char home[1024];
	char shell[256];
	bool is_listed;
};

/* `user` is a name, a number or NULL. */
int account_find(const char *user, struct account *account, struct bd_error *error);

/* Takes on the account's ids, groups and HOME for good. For a process that is about to exec. */
int account_enter(const struct account *account, struct bd_error *error);
