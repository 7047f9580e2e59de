/* Keeps each event's ledger, and notes in the profile where records went missing. */
#pragma once

#include "collector/delivery/live.h"
#include "collector/stacks/waits.h"
#include "merge/ledger.h"

struct account {
	struct ledger ledger;
	struct loss_causes noted;  /* as of the last update */
	uint64_t *throttled_since; /* for each CPU; 0 while it is not */
};

struct ledgers {
	struct context *context;
	/* These two are told of losses. */
	struct live *live;
	struct waits *waits;
	VEC(struct account) events; /* as in the profile */
	uint64_t updated;
	size_t sealed_losses; /* so many of the profile's may no longer grow */
};

/* The first three fields must be set. */
int ledgers_init(struct ledgers *ledgers);
void ledgers_deinit(struct ledgers *ledgers);

/* Takes any record, as it leaves the merge. False for a sample that is no event's of ours. */
bool ledgers_apply(struct ledgers *ledgers, const struct record *record, bool late);
/* Brings the profile's ledgers up to date. */
void ledgers_update(struct ledgers *ledgers);
/* Once sampling has ended at `time`, and the merge is empty. */
void ledgers_close(struct ledgers *ledgers, uint64_t time);
