/* Streams the growing profile into a recording. A slow or full disk holds nothing else up. */
#pragma once

#include "collector/pipeline/ledgers.h"

struct recording;

struct recorder {
	struct context *context;
	struct ledgers *ledgers;
	int fd;			     /* -1 once `recording` has it, or if nothing is recorded */
	struct recording *recording; /* NULL while a job has it */
	uint64_t last_block;
	bool writing, ended;
	int failure; /* the first one */
};

/* Takes the descriptor out of `fd`. With -1 there, it records nothing. */
PART recorder_init(struct recorder *recorder, struct context *context, struct ledgers *ledgers,
		   int *fd);

/*
 * Writes the rest, with the names that `named` has gained; it may be NULL. It blocks, and may not
 * be called while the recorder is `writing`.
 */
int recorder_finish(struct recorder *recorder, const struct bd_profile *named);
