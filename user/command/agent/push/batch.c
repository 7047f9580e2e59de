#include "command/agent/push/batch.h"

struct push_batch {
	const struct backend *backend;
	struct push_job *job;
	size_t max_bytes;
	uint64_t made;
	uint64_t parts; /* of the current series, so far */
	struct push_request *first, **end;
};

/* A thread's name and a program's labels belong to the sample, and not to the series. */
static int compare_series(const struct bd_profile *profile, const struct push_sample *a,
			  const struct push_sample *b)
{
	struct profile_task first = profile->tasks.items[a->sample.task];
	struct profile_task second = profile->tasks.items[b->sample.task];

	first.comm = second.comm = first.program_labels = second.program_labels = 0;
	return COMPARE(a->sample.event, b->sample.event)
		       ?: memcmp(&first, &second, sizeof(first))
		       ?: COMPARE(a->executable, b->executable);
}

static int compare_rows(const struct push_sample *a, const struct push_sample *b)
{
	return COMPARE(a->sample.task, b->sample.task) ?: COMPARE(a->sample.stack, b->sample.stack);
}

static int compare_samples(const void *left, const void *right, void *profile)
{
	return compare_series(profile, left, right) ?: compare_rows(left, right);
}

/* A profile of just these samples, their event, and the names that they use. */
static struct bd_profile *make_piece(const struct push_batch *batch,
				     const struct push_sample *samples, size_t count)
{
	AUTO_FREE struct profile_sample *copies = calloc(count, sizeof(*copies));
	struct bd_profile view = *batch->job->profile;

	if (!copies)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		copies[i] = samples[i].sample;
		copies[i].event = 0;
	}
	view.samples.items = copies;
	view.samples.count = count;
	view.losses.count = 0;
	view.events.items += samples->sample.event;
	view.events.count = 1;
	/* A store may take two profiles of one series and one millisecond for copies. */
	view.info.wall_start += batch->parts * NS_PER_MS;
	return profile_select(&view, NULL, NULL);
}

/* Returns the uncompressed size, or -ENOMEM. */
static ssize_t encode(const struct push_batch *batch, const struct push_sample *samples,
		      size_t count, struct writer *body)
{
	const char *executable = profile_string(batch->job->profile, samples->executable);
	struct bd_profile *piece = make_piece(batch, samples, count);
	ssize_t size =
		piece ? batch->backend->encode(batch->job, piece, executable, body) : -ENOMEM;

	bd_profile_destroy(piece);
	return body->error ? -ENOMEM : size;
}

static bool one_sample_fits(const struct push_batch *batch, const struct push_sample *sample)
{
	CLEANUP(writer_deinit) struct writer body = writer_to_memory();

	return encode(batch, sample, 1, &body) <= (ssize_t)batch->max_bytes;
}

/* Returns 1, or the number of parts in which to try again, having added nothing. */
static size_t add_request(struct push_batch *batch, const struct push_sample *samples, size_t count,
			  size_t rows)
{
	CLEANUP(writer_deinit) struct writer body = writer_to_memory();
	ssize_t plain_size = encode(batch, samples, count, &body);
	bool too_large = plain_size > (ssize_t)batch->max_bytes;
	struct push_request *request = NULL;

	if (too_large && (rows > 1 || one_sample_fits(batch, samples)))
		return MIN(plain_size / batch->max_bytes + 1, count);
	if (!too_large && plain_size >= 0)
		request = malloc(sizeof(*request) + body.buffer.count);
	if (!request) {
		batch->job->counters->samples[too_large ? PUSH_TOO_LARGE : PUSH_NO_MEMORY] += count;
		return 1;
	}
	*request = (struct push_request){.samples = count,
					 .made = batch->made,
					 .plain_size = plain_size,
					 .size = body.buffer.count};
	memcpy(request->body, body.buffer.items, request->size);
	*batch->end = request;
	batch->end = &request->next;
	batch->parts++;
	return 1;
}

/* The length of the run of samples with the thread and the stack of the first. */
static size_t row_length(const struct push_sample *samples, size_t count)
{
	size_t length = 1;

	while (length < count && !compare_rows(samples, &samples[length]))
		length++;
	return length;
}

/*
 * Splits between rows, and a single row between its samples. Each level at least halves the one
 * or the other. NOLINTNEXTLINE(misc-no-recursion) */
static void add_samples(struct push_batch *batch, const struct push_sample *samples, size_t count)
{
	size_t most = MAX(batch->backend->max_rows, 1), rows = 0;

	for (size_t at = 0; at < count; at += row_length(samples + at, count - at))
		rows++;

	size_t parts =
		rows > most ? (rows + most - 1) / most : add_request(batch, samples, count, rows);
	size_t units = rows > 1 ? rows : count;

	parts = MIN(parts, units);
	batch->job->counters->splits += parts - 1;
	for (size_t part = 1, unit = 0, end = 0; parts > 1 && part <= parts; part++) {
		size_t start = end;

		for (; unit < units * part / parts; unit++)
			end += rows > 1 ? row_length(samples + end, count - end) : 1;
		add_samples(batch, samples + start, end - start);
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

static void add_all_series(struct push_batch *batch, struct push_sample *samples, size_t count)
{
	struct bd_profile *profile = batch->job->profile;

	gather_labels(batch->job);
	qsort_r(samples, count, sizeof(*samples), compare_samples, profile);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && !compare_series(profile, &samples[start], &samples[end]))
			end++;
		batch->parts = 0;
		add_samples(batch, &samples[start], end - start);
	}
}

struct push_request *batch_profile(const struct backend *backend, struct push_job *job,
				   const struct bd_profile *profile, size_t max_bytes)
{
	struct push_batch batch = {backend, job, max_bytes, clock_ns(CLOCK_BOOTTIME),
				   .end = &batch.first};
	size_t count = profile->samples.count;
	AUTO_FREE struct push_sample *samples = calloc(count + 1, sizeof(*samples));

	job->profile = profile_select(profile, NULL, NULL);
	if (!samples || !job->profile || fit_samples(backend, job, samples))
		job->counters->samples[PUSH_NO_MEMORY] += count;
	else
		add_all_series(&batch, samples, count);
	bd_profile_destroy(TAKE(job->profile));
	return batch.first;
}
