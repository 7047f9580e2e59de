/* Fetches a profile from a running agent. */
#pragma once

#include "command/input/filter.h"

/* An http or https URL; or HOST:PORT, if no file has that name. */
bool is_agent_address(const char *operand);
/* The address without its user and password, for messages. The caller frees it. */
char *agent_address_show(const char *address);

/*
 * Asks for all that the agent holds and that passes `selection`, unless the address has a query of
 * its own. `token_file` may be NULL.
 */
int agent_fetch(const char *address, const char *token_file, const struct input_filter *selection,
		struct bd_profile **profile, struct bd_error *error);
