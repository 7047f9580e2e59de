/* A perf event with the sampler attached to it. */
#pragma once

#include "capture/bpf/programs.h"

struct attachment {
	int fd, link;
};

/* `attr` is the spec's, with what the caller needs added. The event starts disabled. */
int attachment_open(struct attachment *attachment, const struct event_spec *spec,
		    struct perf_event_attr attr, int cpu, const struct programs *programs,
		    size_t event, struct bd_error *error);
void attachment_close(struct attachment *attachment);
