#include "capture/perf/channel.h"

#include <sys/ioctl.h>

#include "base/error.h"

/* A writer can be interrupted by one other. */
#define WRITERS_AT_ONCE 2

void channel_set_format(struct perf_event_attr *attr, bool backward)
{
	notice_set_format(attr);
	attr->write_backward = backward;
}

void channel_init(struct channel *channel, struct raw_source source, bool counts_losses,
		  size_t record_max, uint32_t discard_share)
{
	*channel = (struct channel){.source = source,
				    .counts_losses = counts_losses,
				    .record_max = record_max,
				    .discard_share = discard_share};
}

int channel_open(struct channel *channel, size_t size, size_t wake_bytes, bool backward)
{
	/* The ring's owner writes nothing. It is on this process, and so outlives every target. */
	struct perf_event_attr attr = {DUMMY_EVENT, .disabled = 1, .watermark = 1,
				       .wakeup_watermark = wake_bytes};

	channel_set_format(&attr, backward);

	int fd = perf_event_open(&attr, 0, (int)channel->source.cpu);

	if (fd < 0)
		return fd;

	int status = perf_ring_map(&channel->ring, fd, size, backward);

	channel->last_time = now_ns();
	return status == -EPERM || status == -ENOMEM ? -ENOBUFS : status;
}

void channel_close(struct channel *channel)
{
	fd_list_close(&channel->writers);
	perf_ring_unmap(&channel->ring);
}

void channel_close_writers(struct channel *channel)
{
	channel_count_refused(channel);
	channel->lost_before = channel->refused;
	fd_list_close(&channel->writers);
}

void channel_disable(const struct channel *channel)
{
	vec_for_each(fd, &channel->writers)
		ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

void channel_count_refused(struct channel *channel)
{
	uint64_t total = channel->lost_before;

	for (size_t i = 0; channel->counts_losses && i < channel->writers.count; i++) {
		struct {
			uint64_t value, lost;
		} counts;

		if (read(channel->writers.items[i], &counts, sizeof(counts)) == sizeof(counts))
			total += counts.lost;
	}
	channel->refused = MAX(channel->refused, MAX(total, channel->lost_by_records));
}

/* Once memory has run out, the remaining samples are given up. */
static int decode_all(struct channel *channel, const struct record_clock *clock,
		      const struct ring_copy *copy, struct record_list *out)
{
	int status = 0;

	for (size_t i = 0; i < copy->offsets.count; i++) {
		const struct perf_event_header *header = ring_copy_record(copy, i);

		status = status ?: raw_decode(header, &channel->source, out);
		if (status && header->type == PERF_RECORD_SAMPLE)
			channel->given_up++;
	}
	record_clock_apply(clock, out);
	return status;
}

/*
 * A paused ring drops samples, and unlike with BPF there is no second ring to take them. So it is
 * paused only when it is over half full, and the writers could reach what is being copied.
 */
static int copy_samples(struct channel *channel, struct ring_copy *copy)
{
	struct perf_ring *ring = &channel->ring;
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	bool pause = ring->consumed - head > ring->size / 2;

	if (pause && ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1))
		return last_errno();

	int status =
		backward_ring_copy(ring, copy)
			?: backward_ring_settle(ring, WRITERS_AT_ONCE * channel->record_max, copy);

	if (pause && ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0))
		return last_errno();
	if (pause)
		channel_count_refused(channel);
	return status;
}

/* The kernel counts no record that it overwrites, but the head tells how many bytes. */
static uint64_t estimate_overwritten(struct channel *channel, const struct ring_copy *copy,
				     uint64_t written)
{
	size_t samples = 0, sample_bytes = 0;

	for (size_t i = 0; i < copy->offsets.count; i++) {
		const struct perf_event_header *header = ring_copy_record(copy, i);

		written -= header->size;
		samples += header->type == PERF_RECORD_SAMPLE;
		sample_bytes += header->type == PERF_RECORD_SAMPLE ? header->size : 0;
	}
	if (samples)
		channel->sample_size = sample_bytes / samples;

	size_t size = channel->sample_size ?: channel->record_max;
	uint64_t count = (written + size / 2) / size;

	return written ? MAX(1, count - count * channel->discard_share / SHARE_SCALE) : 0;
}

/* The UNTHROTTLE record may be among those lost, and the throttling would then never end. */
static int end_throttling(struct channel *channel, struct record_list *out)
{
	if (channel->throttled && append_throttling(out, RECORD_UNTHROTTLE, channel->last_time,
						    channel->source.cpu, channel->source.event))
		return -ENOMEM;
	channel->throttled = false;
	return 0;
}

int channel_read_samples(struct channel *channel, const struct record_clock *clock,
			 struct ring_copy *copy, struct record_list *out)
{
	CLEANUP(record_list_clear) struct record_list records = {0};
	uint64_t from = channel->ring.consumed;

	if (!channel_is_open(channel) || !backward_ring_has_unread(&channel->ring))
		return 0;

	int status = copy_samples(channel, copy);

	if (status) {
		channel->ring.seen = channel->ring.consumed;
		return status;
	}
	channel->gap += estimate_overwritten(channel, copy, from - channel->ring.consumed);
	status = decode_all(channel, clock, copy, &records);
	if (channel->gap)
		status = end_throttling(channel, out) ?: status;
	for (struct record *record; (record = record_list_pop(&records));) {
		if (record->kind == RECORD_METADATA_LOST) {
			channel->lost_by_records += record->loss.count;
			channel->refused = MAX(channel->refused, channel->lost_by_records);
			free(record);
			status = end_throttling(channel, out) ?: status;
			continue;
		}
		if (record->kind == RECORD_SAMPLE) {
			record->sample.sequence = channel->gap;
			channel->gap = 0;
		} else if (record->kind != RECORD_HARDWARE_LOST) {
			channel->throttled = record->kind == RECORD_THROTTLE;
		}
		channel->last_time = record->time;
		record_list_push(out, record);
	}
	return status;
}

/* Dated at the last record that arrived, so that it comes before whatever it affects. */
static int report_loss(struct channel *channel, uint64_t count, uint64_t end,
		       struct record_list *out)
{
	return append_record(out, &(struct record){.kind = RECORD_METADATA_LOST,
						   .time = channel->last_time,
						   .cpu = channel->source.cpu,
						   .loss = {count, end, .untraceable = true}});
}

/* The kernel writes a LOST record only along with the next record, which may never come. */
static int report_unrecorded_loss(struct channel *channel, struct record_list *out)
{
	uint64_t reported = channel->refused;

	channel_count_refused(channel);
	channel->refused += !channel->counts_losses;
	return channel->refused > reported
		       ? report_loss(channel, channel->refused - reported, now_ns(), out)
		       : 0;
}

int channel_read_metadata(struct channel *channel, const struct record_clock *clock,
			  struct ring_copy *copy, struct record_list *out)
{
	CLEANUP(record_list_clear) struct record_list records = {0};
	struct perf_ring *ring = &channel->ring;

	if (!channel_is_open(channel))
		return 0;

	uint64_t tail = ring->control->data_tail;
	int status = forward_ring_read(ring, copy);
	bool filled = forward_ring_has_filled(ring, tail);

	status = status ?: decode_all(channel, clock, copy, &records);
	for (struct record *record; !status && (record = record_list_pop(&records));) {
		if (record->kind != RECORD_METADATA_LOST) {
			channel->last_time = record->time;
			record_list_push(out, record);
			continue;
		}
		channel->lost_by_records += record->loss.count;
		if (channel->lost_by_records > channel->refused) {
			status = report_loss(channel, channel->lost_by_records - channel->refused,
					     record->time, out);
			channel->refused = channel->lost_by_records;
		}
		free(record);
	}
	if (!status && filled)
		status = report_unrecorded_loss(channel, out);
	return status;
}
