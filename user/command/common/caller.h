/* Identifies the user who started this run. Under sudo, that is the user who called sudo. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct caller {
	uid_t uid;
	gid_t gid;
	bool through_sudo; /* we are root, and the caller is someone else */
};

struct caller caller_identify(void);
