/*
 * Turns samples, process records and losses into occurrences. They go out in the merge's order,
 * so each waits until those before it have their stacks and names.
 */
#pragma once

#include "collector/delivery/occurrences.h"
#include "collector/modules/naming.h"
#include "profile/selection.h"

struct live_entry;

/* A zeroed one shows nothing. */
struct live {
	struct context *context;
	const struct naming *naming;
	const struct jit *jit;
	struct occurrence_queue *queue;
	bool with_processes;
	struct live_entry *first, *last;
};

void live_deinit(struct live *live);

/* NULL unless the sample's event is live. Otherwise its walk must end in live_resolve(). */
struct live_entry *live_add_sample(struct live *live, const struct record *sample);
/* A negative `stack` means that the walk failed. */
void live_resolve(struct live_entry *entry, int stack, uint32_t task);
/* Takes any other record. */
void live_add_record(struct live *live, const struct record *record);
void live_add_loss(struct live *live, const struct profile_loss *loss);

/* Sends on what is ready. */
void live_poll(struct live *live);
void live_remap(struct live *live, struct selection *selection);
