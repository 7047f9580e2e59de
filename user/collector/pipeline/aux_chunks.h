/*
 * Takes hardware trace from the merge to the profile and the callback, and SPE's records on to the
 * walker. Trace is older than its place in the merge, so this recalls the processes' past.
 */
#pragma once

#include "collector/delivery/aux_queue.h"
#include "collector/pipeline/aux_plan.h"
#include "collector/pipeline/ledgers.h"
#include "collector/stacks/walker.h"

/* With no `capture`, it does nothing. */
struct aux_chunks {
	struct aux_capture *capture;
	const struct aux_plan *plan;
	struct aux_queue *queue; /* NULL without a callback */
	struct walker *walker;
	struct ledgers *ledgers;

	struct map former_spaces;     /* by pid */
	struct record_list undecoded; /* chunks that wait for the walker to have room */
	/* The table of mappings that was stored last. */
	struct mappings *stored;
	uint32_t stored_pid;
};

void aux_chunks_deinit(struct aux_chunks *chunks);

/* Takes any record as it leaves the merge, before the address spaces do. True: it has kept it. */
bool aux_chunks_take(struct aux_chunks *chunks, struct record *record);
/* Decodes what waits. Whatever still does afterwards, waits behind a sample in the walker. */
void aux_chunks_poll(struct aux_chunks *chunks);
/* Brings the profile's ledger of bytes up to date. */
void aux_chunks_publish(struct aux_chunks *chunks);
/* For how long an address space that has ended may still be needed. */
uint64_t aux_chunks_memory_ns(const struct aux_chunks *chunks);
void aux_chunks_tidy(struct aux_chunks *chunks, uint64_t now);
/* For a new profile. */
void aux_chunks_forget(struct aux_chunks *chunks);
