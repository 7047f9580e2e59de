/*
 * Turns samples, process records and losses into occurrences. They go out in the merge's order,
 * so each waits until those before it have their stacks and names.
 */
#pragma once

#include "collector/delivery/occurrences.h"
#include "collector/modules/naming.h"
#include "collector/runtimes/runtimes.h"
#include "profile/selection.h"

struct live {
	struct context *context;
	struct naming *naming;
	const struct runtimes *runtimes;
	bool enabled; /* the embedder wants occurrences */
	QUEUE(struct occurrence) unposted;
};

PART live_init(struct live *live, struct context *context, struct naming *naming,
	       const struct runtimes *runtimes, bool enabled);

/* Returns NULL unless the event is live. Otherwise the sample's walk must end in live_resolve(). */
struct occurrence *live_add_sample(struct live *live, const struct record *sample);
/* A negative `stack` means that the walk failed. */
void live_resolve(struct occurrence *occurrence, int stack, uint32_t task);
/* Takes any other record. */
void live_add_record(struct live *live, const struct record *record);
void live_add_loss(struct live *live, const struct profile_loss *loss);

/* Whether any occurrence has not been posted yet. */
static inline bool live_is_behind(const struct live *live)
{
	return live->unposted.first;
}
