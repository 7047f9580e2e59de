/* Keeps each event's ledger, and notes in the profile where records went missing. */
#pragma once

#include "collector/delivery/live.h"
#include "collector/stacks/waits.h"
#include "merge/ledger.h"

struct event_ledger {
	struct ledger ledger;
	struct loss_causes noted;  /* the counts for which losses have been noted so far */
	uint64_t *throttled_since; /* for each CPU; 0 while it is not throttled */
};

struct ledgers {
	struct context *context;
	/* These two are told of losses. */
	struct live *live;
	struct waits *waits;
	VEC(struct event_ledger) events; /* in the profile's order */
	uint64_t updated;
	size_t sealed_losses; /* this many of the profile's losses may no longer change */
};

PART ledgers_init(struct ledgers *ledgers, struct context *context, struct live *live,
		  struct waits *waits);

/* Counts any record as it leaves the merge. False for a sample of an unknown event or lane. */
bool ledgers_apply(struct ledgers *ledgers, const struct record *record, bool late);
/* Counts a sample that was decoded from hardware trace, for each event that it belongs to. */
void ledgers_count_decoded(struct ledgers *ledgers, const struct sample_record *sample);
/* A recording has taken the losses noted so far, so later ones must not be joined to them. */
void ledgers_seal_losses(struct ledgers *ledgers);
