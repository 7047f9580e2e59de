/* Turns the bytes that the kernel side writes into records. It needs no privileges. */
#pragma once

#include "base/cursor.h"
#include "capture/ring/perf_ring.h"
#include "event/record.h"

/* Of a device number, inside the kernel. */
#define KERNEL_MINOR_BITS 20

/* Each appends to `out`, passes over what is malformed, and fails only with -ENOMEM. */

/*
 * Joins the samples in a copy of a sample ring with their chunks. One that lacks a chunk is left
 * out, and so counts as overwritten. `unfinished` gets the index from which only chunks follow.
 */
int decode_samples(const struct ring_copy *copy, uint32_t cpu, struct record_list *out,
		   size_t *unfinished);

struct ring_record;

/*
 * Decodes a sample that is not in a ring, and has all its sections after it. NULL without memory.
 */
struct record *decode_whole_sample(const struct ring_record *record);

/* One record of the metadata ringbuf or of the process scan. */
int decode_metadata(const void *bytes, size_t size, struct record_list *out);

/* The sample type of every event that writes notices: perf's own records, other than samples. */
#define NOTICE_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER)

/* What that type puts at the end of each record. */
struct notice_trailer {
	uint32_t pid, tid;
	uint64_t time, id;
};

/* Adds that type and our clock to an event. Events that share a ring must agree on both. */
void notice_set_format(struct perf_event_attr *attr);
/* Returns the trailer, and sets `body` to what is before it. NULL if the record is too short. */
const struct notice_trailer *notice_split(const struct perf_event_header *header,
					  struct cursor *body);

struct notice_source {
	uint32_t cpu;
	const uint64_t *event_ids; /* the kernel's id of each of our events on this CPU */
	size_t event_count;
};

int decode_notice(const struct perf_event_header *header, const struct notice_source *source,
		  struct record_list *out);

/* Appends a copy of a record that has no extra bytes, such as one that reports a loss. */
int append_record(struct record_list *out, const struct record *model);
/* `kind` is RECORD_THROTTLE or RECORD_UNTHROTTLE. */
int append_throttling(struct record_list *out, enum record_kind kind, uint64_t time, uint32_t cpu,
		      uint16_t event);

/* Makes a RECORD_CGROUP, or returns NULL without memory. */
struct record *cgroup_from_path(uint64_t time, uint64_t id, const char *path);

/* A record for a mapping that /proc or perf describes by name. NULL without memory. */
struct record *mapping_from_name(uint64_t time, const struct mapping_record *mapping,
				 const char *name, size_t length);
