/*
 * One ring on one CPU, and the events that write to it: a backward ring for one event's samples, or
 * a forward ring for metadata. Reading it gives raw records (raw_records.h) and counts losses.
 */
#pragma once

#include "capture/perf/raw_records.h"
#include "capture/ring/clock.h"
#include "shared/thinning.h"

/* A zeroed one is closed. */
struct channel {
	struct perf_ring ring;
	struct raw_source source;
	fd_list writers;
	bool counts_losses;	  /* the writers have PERF_FORMAT_LOST */
	size_t record_max;	  /* the size of the largest sample */
	size_t sample_size;	  /* the mean of those last read */
	uint64_t last_time;	  /* of a record that was read */
	uint64_t lost_by_records; /* the sum of the kernel's LOST records */
	uint64_t lost_before;	  /* by writers that have been closed */
	uint64_t next_due; /* when the next sample is due, if we apply the frequency ourselves */
	uint32_t discard_share; /* see thinning.h */
	struct thinning thinning;
	bool throttled;
	/* For any thread: the records refused, and the samples delivered or overwritten. */
	_Atomic uint64_t refused, numbered;
	_Atomic uint64_t gap;	   /* samples overwritten since the last one that was read */
	_Atomic uint64_t given_up; /* samples that were copied, and then had no memory */
};

/* Sets the clock and the record's trailer, on which all events of a ring must agree. */
void channel_set_format(struct perf_event_attr *attr, bool backward);

/* It starts closed. `record_max` and `discard_share` are 0 for metadata. */
void channel_init(struct channel *channel, struct raw_source source, bool counts_losses,
		  size_t record_max, uint32_t discard_share);
/* The reader is woken each `wake_bytes`. -ENOBUFS if so much memory cannot be locked. */
int channel_open(struct channel *channel, size_t size, size_t wake_bytes, bool backward);
/* The counts remain. */
void channel_close(struct channel *channel);

static inline bool channel_is_open(const struct channel *channel)
{
	return channel->ring.control;
}

void channel_close_writers(struct channel *channel);
/* Waits for a sample that is being taken. */
void channel_disable(const struct channel *channel);

/*
 * `copy` is scratch space. The `sequence` of a raw sample is the number of those that were
 * overwritten just before it.
 */
int channel_read_samples(struct channel *channel, const struct record_clock *clock,
			 struct ring_copy *copy, struct record_list *out);
/* Updates `refused` from the writers, since LOST records come late or are overwritten. */
void channel_count_refused(struct channel *channel);

int channel_read_metadata(struct channel *channel, const struct record_clock *clock,
			  struct ring_copy *copy, struct record_list *out);
