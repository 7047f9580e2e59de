/*
 * Captures hardware trace, and turns it into RECORD_AUX records of one thread each. It works beside
 * either backend. Any thread may call these functions. All but aux_capture_create() accept NULL,
 * for a collector with no trace.
 */
#pragma once

#include "capture/capture.h"

struct aux_options {
	const struct event_spec *spec; /* must outlive the capture */
	uint16_t event;
	size_t area_bytes; /* a power of two, and at least two pages */
	bool overwrite;
	uint64_t memory_ns; /* how old trace may be when it is read, and still find its thread */
	const struct capture_targets *targets;
};

struct aux_capture;

/* A buffer that fills wakes capture_wait() of `waker`. */
int aux_capture_create(const struct aux_options *options, struct capture *waker,
		       struct aux_capture **capture, struct bd_error *error);
void aux_capture_destroy(struct aux_capture *capture);

int aux_capture_start(struct aux_capture *capture, struct bd_error *error);
/* Stops the hardware for a moment, so that the next drain gives all that has been written. */
void aux_capture_flush(struct aux_capture *capture);
/* Stops the hardware for good, and closes the events and their buffers. */
void aux_capture_stop(struct aux_capture *capture);

int aux_capture_drain(struct aux_capture *capture, struct record_list *out);

/*
 * Describes the trace as of the last drain. It keeps the counts in `ledger` that come from chunks
 * (`attributed`, `unattributed`, `unkept` and `unread`), and sets the rest.
 */
void aux_capture_describe(struct aux_capture *capture, struct aux_description *description,
			  struct bd_aux_info *ledger);
