/* Streams the growing profile into a recording. A slow or full disk holds nothing else up. */
#pragma once

#include "collector/context/context.h"

struct recording;

/* A zeroed one records nothing. */
struct recorder {
	struct context *context;
	struct recording *recording; /* NULL while a job has it */
	uint64_t last_block;
	bool writing, ended;
	int failure; /* the first */
};

/* Takes `fd` over, also on failure. */
int recorder_init(struct recorder *recorder, struct context *context, int fd);
void recorder_deinit(struct recorder *recorder);

/* Returns true if it has taken what the profile holds now. */
bool recorder_poll(struct recorder *recorder);
/* Once it is not `writing`. Adds the names that `named` has gained; it may be NULL. Blocks. */
int recorder_finish(struct recorder *recorder, const struct bd_profile *named);
