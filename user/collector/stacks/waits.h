/*
 * Pairs the two halves of each wait, and turns it into samples that weigh microseconds. A long
 * wait is cut into slices, so that it shows while it lasts. A sample's time is its slice's end.
 *
 * The kernel adds up the time that it has measured. What of that never gets into the profile is
 * the event's lost time, whichever way it went missing.
 */
#pragma once

#include "base/map.h"
#include "collector/stacks/sweeper.h"
#include "profile/selection.h"

struct wait;

/* The kernel's totals at some time, to be compared with ours once the merge has come that far. */
struct wait_audit {
	uint64_t time;
	struct wait_totals kernel;
	struct wait_totals later; /* the part of ours that is from after `time` */
	uint64_t losses;	  /* the ledger's, at the last comparison */
};

/* A zeroed one times nothing. */
struct waits {
	struct context *context;
	const struct wait_hooks *hooks;
	bool enabled;
	uint16_t event;
	struct map open;   /* by tid */
	uint64_t carry_ns; /* what rounding has left over */
	uint64_t unpaired;
	uint64_t unkept_ns; /* received, but there was no memory to put it into the profile */
	uint64_t last_sliced;
	VEC(uint32_t) scratch;
	struct sweeper sweeper;
	uint64_t last_sweep; /* when one was last asked for; set it to 0 if there are new targets */

	uint64_t last_doubted; /* when a loss was last noticed */
	uint64_t last_settled; /* the beginning of the last sweep that has settled doubts */
	struct wait_totals received;
	struct wait_audit audit;
	uint64_t open_at_end_ns; /* by the kernel's count */
};

/* Enables it if one of the events has waits. */
void waits_init(struct waits *waits, struct context *context);
void waits_deinit(struct waits *waits);

/*
 * For any sample with a stack. If this returns a wait, the sample's walk must end in
 * waits_resolve().
 */
struct wait *waits_begin(struct waits *waits, const struct record *record);
/* A negative `stack` means that the walk failed. */
void waits_resolve(struct waits *waits, struct wait *wait, int stack, uint32_t task);
/* For a sample that has been through waits_begin(), and could not be stored. */
void waits_count_unkept(struct waits *waits, const struct sample_record *sample);
void waits_end(struct waits *waits, const struct record *record);
/* Halves went missing from `time` on, so no open wait can be trusted to be still open. */
void waits_lose(struct waits *waits, uint64_t time);

/* Puts the open waits into the profile, as far as `time`, which the merge has reached. */
void waits_slice(struct waits *waits, uint64_t time);
/* Slices, sweeps and counts the lost time, when each is due. */
void waits_poll(struct waits *waits, uint64_t watermark);
/* After sampling has stopped: finds the waits that were open. True once the hooks are off. */
bool waits_close(struct waits *waits, uint64_t watermark);
/* Once all records have been through: completes the samples and the lost time. */
void waits_finish(struct waits *waits);

void waits_remap(struct waits *waits, struct selection *selection);
