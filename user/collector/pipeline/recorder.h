/* Streams the growing profile into a recording. A slow or full disk holds nothing else up. */
#pragma once

#include "collector/pipeline/ledgers.h"
#include "collector/pipeline/summing.h"
#include "recording/encoder.h"

struct recorder {
	struct context *context;
	struct ledgers *ledgers;
	struct summing *summing; /* it may take the samples that need no more recording */
	/* These are -1 and NULL while a job has them, and if nothing is recorded. */
	int fd;
	struct recording_encoder *encoder;
	uint64_t last_block;
	bool writing, ended;
	int failure; /* the first error, or 0 */
};

/* Takes the descriptor out of `fd`. With -1 there, it records nothing. */
PART recorder_init(struct recorder *recorder, struct context *context, struct ledgers *ledgers,
		   struct summing *summing, int *fd);

/*
 * Writes the rest, with the names that `named` has gained; it may be NULL. It blocks, and may not
 * be called while the recorder is `writing`.
 */
int recorder_finish(struct recorder *recorder, const struct bd_profile *named);
