#include "agent/push/batch.h"

struct batch {
	const struct backend *backend;
	struct push_job *job;
	size_t max_bytes;
	struct push_request *first, **end;
};

struct bd_profile *batch_piece(const struct bd_profile *profile, const struct total *rows,
			       size_t count, bool one_event)
{
	AUTO_FREE struct profile_sample *samples = calloc(count, sizeof(*samples));
	struct bd_profile view = *profile;

	if (!samples)
		return NULL;
	for (size_t i = 0; i < count; i++)
		samples[i] = (struct profile_sample){.time = profile->info.start,
						     .weight = rows[i].weight,
						     .stack = rows[i].stack,
						     .task = rows[i].task,
						     .event = one_event ? 0 : rows[i].event};
	view.samples.items = samples;
	view.samples.count = count;
	view.losses.count = 0;
	if (one_event) {
		view.events.items += rows->event;
		view.events.count = 1;
	}
	return profile_select(&view, NULL, NULL);
}

/* Returns 1, or the number of parts in which to try again, having added nothing. */
static size_t add_request(struct batch *batch, const struct total *rows, size_t count)
{
	CLEANUP(writer_deinit) struct writer body = writer_to_memory();
	ssize_t plain_size = batch->backend->encode(batch->job, rows, count, &body);
	bool too_large = plain_size > (ssize_t)batch->max_bytes;
	struct push_request *request = NULL;
	uint64_t samples = 0;

	if (too_large && count > 1)
		return MIN(plain_size / batch->max_bytes + 1, count);
	for (size_t i = 0; i < count; i++)
		samples += rows[i].samples;
	if (!too_large && plain_size >= 0 && !body.error)
		request = malloc(sizeof(*request) + body.buffer.count);
	if (!request) {
		batch->job->counters->samples[too_large ? PUSH_TOO_LARGE : PUSH_NO_MEMORY] +=
			samples;
		return 1;
	}
	*request = (struct push_request){.samples = samples,
					 .made = clock_ns(CLOCK_BOOTTIME),
					 .plain_size = plain_size,
					 .size = body.buffer.count};
	memcpy(request->body, body.buffer.items, request->size);
	*batch->end = request;
	batch->end = &request->next;
	/* A store may take two profiles of one series and one millisecond for copies. */
	batch->job->profile->info.wall_start += NS_PER_MS;
	return 1;
}

/* Each level at least halves the rows. NOLINTNEXTLINE(misc-no-recursion) */
static void add_rows(struct batch *batch, const struct total *rows, size_t count)
{
	size_t most = batch->backend->max_rows;
	size_t parts = count > most ? (count + most - 1) / most : add_request(batch, rows, count);

	batch->job->counters->splits += parts - 1;
	for (size_t i = 0; parts > 1 && i < parts; i++) {
		size_t start = count * i / parts;

		add_rows(batch, rows + start, count * (i + 1) / parts - start);
	}
}

static void gather_labels(struct push_job *job)
{
	const struct push_config *config = job->config;

	memcpy(job->labels, config->labels, sizeof(config->labels));
	job->label_count = config->label_count;
	if (!config->has_host_label)
		job->labels[job->label_count++] = (struct otlp_label){
			"host.name", profile_string(job->profile, job->profile->info.host)};
}

struct push_request *batch_profile(const struct backend *backend, struct push_job *job,
				   const struct bd_profile *profile, size_t max_bytes)
{
	struct batch batch = {backend, job, max_bytes, .end = &batch.first};
	CLEANUP(totals_free) total_list rows = {0};

	job->profile = profile_select(profile, NULL, NULL);
	if (!job->profile || (backend->fit && backend->fit(job)) ||
	    totals_sum(job->profile, &rows)) {
		job->counters->samples[PUSH_NO_MEMORY] += profile->samples.count;
	} else if (rows.count) {
		gather_labels(job);
		qsort_r(rows.items, rows.count, sizeof(*rows.items), backend->compare_rows, job);
		add_rows(&batch, rows.items, rows.count);
	}
	bd_profile_destroy(TAKE(job->profile));
	return batch.first;
}
