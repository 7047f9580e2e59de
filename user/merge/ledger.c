#include "merge/ledger.h"

#include <errno.h>
#include <stdlib.h>

int ledger_init(struct ledger *ledger, size_t lane_count)
{
	*ledger = (struct ledger){
		.lanes = calloc(lane_count, sizeof(*ledger->lanes)),
		.lane_count = lane_count,
	};
	return ledger->lanes ? 0 : -ENOMEM;
}

void ledger_deinit(struct ledger *ledger)
{
	free(ledger->lanes);
}

struct ledger_gap ledger_close_lane(struct ledger *ledger, size_t lane, uint64_t written)
{
	struct ledger_lane *state = &ledger->lanes[lane];
	struct ledger_gap gap = {.start = state->last_time};

	if (written > state->next_sequence) {
		gap.count = written - state->next_sequence;
		state->next_sequence = written;
		ledger->totals.overwritten += gap.count;
	}
	return gap;
}

struct ledger_gap ledger_deliver(struct ledger *ledger, size_t lane, uint64_t sequence,
				 uint64_t time, bool late)
{
	struct ledger_lane *state = &ledger->lanes[lane];
	struct ledger_gap gap = ledger_close_lane(ledger, lane, sequence);

	ledger->totals.delivered++;
	ledger->totals.late += late;
	if (sequence < state->next_sequence) {
		/* It came out of order, and had been counted as overwritten. */
		ledger->totals.overwritten--;
	} else {
		state->next_sequence = sequence + 1;
		state->last_time = time;
	}
	return gap;
}
