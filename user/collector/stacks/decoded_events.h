/* One record of an Arm SPE trace counts for several events, such as a latency and a cache miss. */
#pragma once

#include "collector/context/context.h"

/* These events follow the profile's other events, in the order of `decoded_events`. */
struct decoded_event {
	const char *name;
	unsigned int bit; /* of enum spe_event; 0 for the latency, which every record has */
};

#define DECODED_EVENTS 5
extern const struct decoded_event decoded_events[DECODED_EVENTS];

/* Returns the index of the first of them. `trace` is the index of the trace's own event. */
size_t first_decoded_event(const struct context *context, size_t trace);
uint64_t decoded_event_weight(const struct decoded_event *event,
			      const struct sample_record *sample);

/* Adds a decoded sample to each event that it counts for. */
int store_decoded_sample(const struct context *context, const struct sample_record *decoded,
			 struct profile_sample sample);
