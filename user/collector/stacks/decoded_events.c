#include "collector/stacks/decoded_events.h"

#include "aux/spe.h"

const struct decoded_event decoded_events[DECODED_EVENTS] = {
	{"spe-latency", 0},
	{"spe-l1d-miss", SPE_L1D_MISS},
	{"spe-llc-miss", SPE_LLC_MISS},
	{"spe-tlb-miss", SPE_TLB_MISS},
	{"spe-branch-miss", SPE_BRANCH_MISS},
};

size_t first_decoded_event(const struct context *context, size_t trace)
{
	while (context->events[trace].source != SOURCE_DECODED)
		trace++;
	return trace;
}

uint64_t decoded_event_weight(const struct decoded_event *event, const struct sample_record *sample)
{
	return event->bit ? !!(sample->decoded_events & event->bit) : sample->latency;
}

int store_decoded_sample(const struct context *context, const struct sample_record *decoded,
			 struct profile_sample sample)
{
	size_t first = first_decoded_event(context, decoded->event);
	int status = vec_push(&context->profile->samples, sample);

	for (size_t i = 0; !status && i < DECODED_EVENTS; i++) {
		sample.event = first + i;
		sample.weight = decoded_event_weight(&decoded_events[i], decoded);
		status = sample.weight ? vec_push(&context->profile->samples, sample) : 0;
	}
	return status;
}
