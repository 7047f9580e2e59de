#include "capture/perf/unseen.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/util.h"

#define READING_PAUSE_NS (100 * NS_PER_MS)
/* A reading visits every thread on every CPU, and may take a hundredth of the time. */
#define READING_PAUSE_FACTOR 100

void unseen_meter_stop(struct unseen_meter *meter)
{
	meter->stopped_at = meter->stopped_at ?: now_ns();
}

/* A clock counts all of the time whatever its modifiers, so those with any are of no use. */
static bool is_whole_clock(const struct event_spec *spec)
{
	return spec->source == SOURCE_COUNTER && spec->period_is_time && !spec->attr.freq &&
	       !spec->hidden && !spec->attr.exclude_user && !spec->attr.exclude_kernel;
}

/* An event's count includes those of the threads that inherited it, living or not. */
static bool add_counts(const struct channel *channel, uint64_t *ns)
{
	vec_for_each(fd, &channel->writers) {
		uint64_t values[2]; /* the count, and what was lost if the kernel tells that */

		if (read(*fd, values, sizeof(values)) < (ssize_t)sizeof(values[0]))
			return false;
		*ns += values[0];
	}
	return true;
}

/* From the first line of /proc/stat. Busy time includes steal time. */
static bool read_machine_ticks(uint64_t *busy, uint64_t *steal)
{
	enum {
		IDLE = 3,
		IOWAIT = 4,
		STEAL = 7
	};
	char text[256], *at = text + strlen("cpu");

	if (read_file_start(AT_FDCWD, "/proc/stat", text, sizeof(text)) < 0 ||
	    strncmp(text, "cpu ", strlen("cpu ")) != 0)
		return false;
	*busy = 0;
	for (int field = 0; field <= STEAL; field++) {
		*steal = strtoull(at, &at, 10);
		*busy += field == IDLE || field == IOWAIT ? 0 : *steal;
	}
	return true;
}

/* Since the last reading, the targets are taken to have lost the same share as all that ran. */
static void count_stolen(struct unseen_meter *meter, uint64_t counted_ns)
{
	uint64_t busy, steal;

	if (!read_machine_ticks(&busy, &steal) || busy <= meter->busy_ticks)
		return;
	if (meter->busy_ticks && steal > meter->steal_ticks && counted_ns > meter->counted_ns) {
		double share =
			(double)(steal - meter->steal_ticks) / (double)(busy - meter->busy_ticks);

		meter->stolen_ns +=
			(uint64_t)(MIN(share, 1) * (double)(counted_ns - meter->counted_ns));
	}
	meter->counted_ns = counted_ns;
	meter->busy_ticks = busy;
	meter->steal_ticks = steal;
}

static void measure(struct unseen_meter *meter, const struct sources *sources, size_t event,
		    struct record *record)
{
	uint64_t counted = 0, sampled = 0;

	record->unseen.event = event;
	record->unseen.is_exact = true;
	for (size_t cpu = 0; cpu < sources->cpu_count; cpu++) {
		const struct channel *channel = sources_channel(sources, cpu, event);

		record->unseen.is_exact &= add_counts(channel, &counted);
		sampled += (channel->numbered + channel->gap + channel->refused) *
			   sources->events[event].attr.sample_period;
	}
	count_stolen(meter, counted);
	record->unseen.ns = counted - MIN(counted, sampled + meter->stolen_ns);
}

int unseen_meter_read(struct unseen_meter *meter, const struct sources *sources,
		      const struct threads *threads, bool last, struct record_list *out)
{
	uint64_t now = now_ns(), cost = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	size_t event = 0;

	while (event < sources->event_count && !is_whole_clock(&sources->events[event]))
		event++;
	if (!sources->per_thread || event == sources->event_count ||
	    (!last && now < meter->next_reading))
		return 0;
	/* The last reading is dated at the stop, so that it lies within the profile's span. */
	meter->last_reading = MAX(meter->last_reading, meter->stopped_at ?: now);

	struct record *record = record_create(RECORD_UNSEEN, meter->last_reading, 0);

	if (!record)
		return -ENOMEM;
	measure(meter, sources, event, record);
	/* A thread that has two events is counted twice. */
	record->unseen.is_exact &= !threads->has_duplicates;
	record_list_push(out, record);
	cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cost;
	meter->next_reading = now + MAX(READING_PAUSE_NS, READING_PAUSE_FACTOR * cost);
	return 0;
}
