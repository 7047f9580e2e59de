/*
 * Pyroscope's push API: a series for each event and service, holding a gzipped pprof profile. Its
 * labels are fields of a message, so no name can break out of one.
 */
#include <stdio.h>
#include <sys/random.h>

#include "agent/push/batch.h"
#include "base/text.h"
#include "export/export.h"
#include "export/measure.h"
#include "export/protobuf.h"

#define MAX_FRAMES 1000
/* The server allows a tenant 5,000 active series, and makes one for each type of each of these. */
#define MAX_LABEL_SETS 1000
#define ACTIVE_SECONDS 1200

enum {
	REQUEST_SERIES = 1,

	SERIES_LABEL = 1,
	SERIES_SAMPLE,

	PAIR_NAME = 1,
	PAIR_VALUE,

	RAW_PROFILE = 1,
	RAW_ID,
};

/* What a task or a stack became. */
struct fitted {
	uint32_t index;
	bool trimmed[PUSH_TRIMS];
};

static int fit_value(struct bd_profile *profile, string_id *id, size_t length,
		     struct fitted *fitted)
{
	const char *text = profile_string(profile, *id);
	char cut[PUSH_MAX_LABEL_VALUE + 1];
	int interned;

	length = MIN(length, strlen(text));
	fitted->trimmed[TRIM_LABEL] |= text_clean(cut, sizeof(cut), text, length) < length;
	interned = strings_intern(&profile->strings, cut);
	*id = MAX(interned, 0);
	return MIN(interned, 0);
}

/* The map's values are times, in seconds. */
static bool is_idle(void *last_seen, void *now)
{
	return (uintptr_t)now - (uintptr_t)last_seen > ACTIVE_SECONDS;
}

/*
 * Every text label of a sample makes a series, so only those stay that have few values. A program
 * chooses its process's name: once there are too many, new ones are lumped together.
 */
static int fit_task(struct push_job *job, struct profile_task task, void *now,
		    struct fitted *fitted)
{
	struct bd_profile *profile = job->profile;
	struct profile_task kept = {
		.process_name = task.process_name ? task.process_name : task.comm,
		.container_name = task.container_name ? task.container_name : task.container_id,
		.pod = task.pod,
		.pod_namespace = task.pod_namespace};
	string_id *values[] = {&kept.process_name, &kept.container_name, &kept.pod,
			       &kept.pod_namespace};
	/* The kernel's threads are numbered after a slash: "kworker/3:1". */
	size_t stem = strcspn(profile_string(profile, kept.process_name), "/");
	uint64_t key = 0;
	int result = 0;

	for (size_t i = 0; i < ARRAY_SIZE(values) && !result; i++) {
		const char *text;

		result = fit_value(profile, values[i], i == 0 && stem ? stem : SIZE_MAX, fitted);
		text = profile_string(profile, *values[i]);
		key = hash_pair(key, hash_bytes(text, strlen(text)));
	}
	if (result)
		return result;
	if (map_get(job->series, key) || job->series->count < MAX_LABEL_SETS) {
		result = map_put(job->series, key, now);
	} else {
		result = strings_intern(&profile->strings, "[other]");
		kept.process_name = MAX(result, 0);
		fitted->trimmed[TRIM_SERIES] = true;
	}
	result = result < 0 ? result : profile_intern_task(profile, &kept);
	fitted->index = result;
	return MIN(result, 0);
}

/* The server would cut it without a mark. */
static int fit_stack(struct bd_profile *profile, uint32_t index, struct fitted *fitted)
{
	const struct profile_stack *stack = &profile->stacks.items[index];
	uint32_t innermost[MAX_FRAMES - 1];
	int result = (int)index;

	if (stack->depth + (stack->cut != BD_CUT_NONE) > MAX_FRAMES) {
		memcpy(innermost, profile_stack_frames(profile, stack), sizeof(innermost));
		result = profile_intern_stack(profile, innermost, ARRAY_SIZE(innermost),
					      BD_CUT_STACK_LIMIT);
		fitted->trimmed[TRIM_STACK] = true;
	}
	fitted->index = result;
	return MIN(result, 0);
}

static int fit(struct push_job *job)
{
	struct bd_profile *profile = job->profile;
	size_t task_count = profile->tasks.count, stack_count = profile->stacks.count;
	AUTO_FREE struct fitted *tasks = calloc(task_count + 1, sizeof(*tasks));
	AUTO_FREE struct fitted *stacks = calloc(stack_count + 1, sizeof(*stacks));
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	void *now = (void *)(uintptr_t)(now_ns() / NS_PER_S + 1);
	int failed = tasks && stacks ? 0 : -ENOMEM;

	map_remove_if(job->series, is_idle, now);
	for (size_t i = 0; i < task_count && !failed; i++)
		failed = fit_task(job, profile->tasks.items[i], now, &tasks[i]);
	for (size_t i = 0; i < stack_count && !failed; i++)
		failed = fit_stack(profile, i, &stacks[i]);
	if (failed)
		return failed;
	vec_for_each(sample, &profile->samples) {
		const struct fitted *task = &tasks[sample->task], *stack = &stacks[sample->stack];

		for (size_t i = 0; i < PUSH_TRIMS; i++)
			job->counters->trimmed_samples[i] += task->trimmed[i] || stack->trimmed[i];
		sample->task = task->index;
		sample->stack = stack->index;
	}
	return 0;
}

static string_id service_of(const struct push_job *job, const struct total *row)
{
	return job->config->settings.service
		       ? 0
		       : otlp_service_name(&job->profile->tasks.items[row->task]);
}

static int compare_series(const void *left, const void *right, void *job)
{
	const struct total *a = left, *b = right;

	if (a->event != b->event)
		return COMPARE(a->event, b->event);
	return COMPARE(service_of(job, a), service_of(job, b));
}

static void write_label(struct writer *series, const char *name, const char *value)
{
	CLEANUP(writer_deinit) struct writer pair = writer_to_memory();
	char plain[PUSH_MAX_LABEL_NAME + 1];

	if (!*value)
		return;
	otlp_type_name(plain, sizeof(plain), name);
	proto_bytes(&pair, PAIR_NAME, plain, strlen(plain));
	proto_bytes(&pair, PAIR_VALUE, value, strlen(value));
	proto_nest(series, SERIES_LABEL, &pair);
}

static void write_labels(const struct push_job *job, const struct total *row, struct writer *series)
{
	const struct profile_event *event = &job->profile->events.items[row->event];
	const char *service = job->config->settings.service;
	char type[256] = "process_cpu";

	if (event->unit != UNIT_SAMPLES || !event_measures_time(event))
		otlp_type_name(type, sizeof(type), profile_string(job->profile, event->name));
	if (!service)
		service = profile_string(job->profile, service_of(job, row));
	write_label(series, "__name__", type);
	write_label(series, "service_name", *service ? service : "unknown_service");
	for (size_t i = 0; i < job->label_count; i++)
		write_label(series, job->labels[i].name, job->labels[i].value);
}

/* A random UUID. The server makes one up if there is none. */
static void write_id(struct writer *sample)
{
	unsigned char bytes[16];
	char hex[2 * sizeof(bytes) + 1], id[sizeof(hex) + 4];

	if (getrandom(bytes, sizeof(bytes), GRND_NONBLOCK) != sizeof(bytes))
		return;
	bytes[6] = 0x40 | (bytes[6] & 0x0f);
	bytes[8] = 0x80 | (bytes[8] & 0x3f);
	text_hex(hex, bytes, sizeof(bytes));
	snprintf(id, sizeof(id), "%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12, hex + 16,
		 hex + 20);
	proto_bytes(sample, RAW_ID, id, strlen(id));
}

/* Returns the uncompressed size, or -ENOMEM. */
static ssize_t write_series(const struct push_job *job, const struct total *rows, size_t count,
			    struct writer *body)
{
	CLEANUP(writer_deinit) struct writer series = writer_to_memory();
	CLEANUP(writer_deinit) struct writer sample = writer_to_memory();
	CLEANUP(writer_deinit) struct writer pprof = writer_to_memory();
	struct bd_profile *piece = batch_piece(job->profile, rows, count, true);
	bool failed = !piece || export_pprof(piece, &(struct bd_write_options){0}, &pprof, NULL);
	struct cursor trailer = cursor_over(pprof.buffer.items, pprof.buffer.count);
	size_t size;

	bd_profile_destroy(piece);
	if (failed || pprof.error)
		return -ENOMEM;
	write_labels(job, rows, &series);
	cursor_seek(&trailer, trailer.size - sizeof(uint32_t)); /* gzip ends with the plain size */
	size = series.buffer.count + cursor_u32(&trailer);
	proto_nest(&sample, RAW_PROFILE, &pprof);
	write_id(&sample);
	proto_nest(&series, SERIES_SAMPLE, &sample);
	proto_nest(body, REQUEST_SERIES, &series);
	return (ssize_t)size;
}

static ssize_t encode(const struct push_job *job, const struct total *rows, size_t count,
		      struct writer *body)
{
	ssize_t total = 0;

	for (size_t start = 0, end = 0; start < count; start = end) {
		ssize_t size;

		while (end < count && !compare_series(&rows[start], &rows[end], (void *)job))
			end++;
		size = write_series(job, &rows[start], end - start, body);
		if (size < 0)
			return size;
		total += size;
	}
	return total;
}

static bool may_retry(long status)
{
	return status == 408 || status == 429 || status >= 500;
}

static struct push_reply read_reply(bool accepted, struct cursor body)
{
	return (struct push_reply){0, (const char *)body.data, accepted ? 0 : body.size};
}

const struct backend pyroscope_backend = {
	.name = "pyroscope",
	.port = "4040",
	.path = "/push.v1.PusherService/Push",
	.content_type = "application/proto",
	.max_rows = 16000,
	/* A profile may have 4 MiB, but a request above the rate limit's 2 MB burst never passes.
	 */
	.max_bytes = MIB,
	.bytes_per_second = 4000000,
	.fit = fit,
	.compare_rows = compare_series,
	.encode = encode,
	.may_retry = may_retry,
	.read_reply = read_reply,
};
