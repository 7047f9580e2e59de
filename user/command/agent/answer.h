/* An answer that is a file in one of the output formats. */
#pragma once

#include "command/agent/server.h"
#include "profile/profile.h"

/* The viewer with the agent's controls, as `page` in struct html_live. */
extern const unsigned char agent_page[];

struct file_answer {
	int body;	/* a descriptor, or -1 */
	char name[160]; /* without an ending */
};

/*
 * Makes the body, to be written to. The name is `kind`, with the host and the times at which
 * `first` starts and `last` ends.
 */
int file_answer_open(struct file_answer *answer, const char *kind, const struct bd_profile *first,
		     const struct bd_profile *last, struct bd_error *error);
/* Hands the body over. `format` is the name of one. */
void file_answer_send(struct file_answer *answer, struct client *client, const char *format);
