/* The part of a plan that concerns hardware trace. */
#pragma once

#include "capture/aux/capture.h"

struct plan;

struct aux_plan {
	uint64_t wanted_bytes, limit;
	bd_aux_fn *on_chunk;
	struct aux_options capture; /* once it is settled; without a `spec` if there is no trace */
};

/* An event that is decoded from SPE's records. They follow the profile's other events, in order. */
struct decoded_event {
	const char *name;
	unsigned int bit; /* of enum spe_event; 0 for the latency, which every record has */
};

#define DECODED_EVENTS 5
extern const struct decoded_event decoded_events[DECODED_EVENTS];

/* Once all events have been added: checks the trace against the rest, and adds its events. */
int aux_plan_settle(struct plan *plan, struct bd_error *error);
