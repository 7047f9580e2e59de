/*
 * Accounts for one event's samples. The kernel counts no record that a backward ring overwrites,
 * so those are found as gaps in each lane's sequence numbers, after the merge has put the records
 * of the lane's two rings in order.
 */
#pragma once

#include "backdraft.h"

struct ledger_lane {
	uint64_t next_sequence, last_time;
};

struct ledger {
	struct bd_ledger totals;
	struct ledger_lane *lanes;
	size_t lane_count;
};

/* `count` samples were overwritten at some time from `start` on. */
struct ledger_gap {
	uint64_t count, start;
};

int ledger_init(struct ledger *ledger, size_t lane_count);
void ledger_deinit(struct ledger *ledger);

/* Counts a sample that has left the merge, and returns the gap before it. */
struct ledger_gap ledger_deliver(struct ledger *ledger, size_t lane, uint64_t sequence,
				 uint64_t time, bool late);
/* Returns the gap at the end of a lane that wrote `written` samples. Sampling must have ended. */
struct ledger_gap ledger_close_lane(struct ledger *ledger, size_t lane, uint64_t written);
