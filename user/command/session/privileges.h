/* Gives up the capabilities that an attached collector does not need. See docs/security.md. */
#pragma once

#include "command/session/session.h"

/* What the process must still be able to do besides sampling. */
enum duty {
	DUTY_WRITE = 1 << 0,  /* to write files */
	DUTY_RELOAD = 1 << 1, /* to attach again, with other settings */
	DUTY_SHARE = 1 << 2,  /* to give files their directory's group */
};

/*
 * Also sets no_new_privs. Only the first call does anything. Capabilities are each thread's own, so
 * the process must have only one then. A failure is a warning.
 */
void privileges_drop(const struct session_settings *settings, unsigned int duties);

/* For a command that only reads files. Returns 0 or a negative errno. */
int privileges_drop_all(void);

/* Fails if `settings` need a capability that has been given up. */
int privileges_check(const struct session_settings *settings, struct bd_error *error);

/* The capabilities that are in effect, a bit for each. */
uint64_t privileges_effective(void);
