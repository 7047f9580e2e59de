/*
 * Pyroscope's push API: a series that holds a gzipped pprof profile. Its
 * labels are fields of a message, so no name can break out of one.
 */
#include <stdio.h>
#include <sys/random.h>

#include "base/text.h"
#include "command/agent/push/batch.h"
#include "export/export.h"
#include "export/protobuf.h"

enum {
	REQUEST_SERIES = 1,

	SERIES_LABEL = 1,
	SERIES_SAMPLE,

	PAIR_NAME = 1,
	PAIR_VALUE,

	RAW_PROFILE = 1,
	RAW_ID,
};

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

static void write_labels(const struct push_job *job, const struct bd_profile *profile,
			 struct writer *series)
{
	const struct profile_event *event = profile->events.items;
	const char *service = job->config->settings.service;
	char type[256] = "process_cpu";

	if (!event_is_timer(event))
		otlp_type_name(type, sizeof(type), profile_string(profile, event->name));
	if (!service)
		service = profile_string(profile, otlp_service_name(profile->tasks.items));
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

static ssize_t encode(const struct push_job *job, const struct bd_profile *profile,
		      const char *executable __attribute__((unused)), struct writer *body)
{
	CLEANUP(writer_deinit) struct writer series = writer_to_memory();
	CLEANUP(writer_deinit) struct writer sample = writer_to_memory();
	CLEANUP(writer_deinit) struct writer pprof = writer_to_memory();
	int failed = export_pprof(profile, &(struct bd_write_options){0}, &pprof, NULL);
	struct cursor trailer = cursor_over(pprof.buffer.items, pprof.buffer.count);
	size_t size;

	if (failed || pprof.error)
		return -ENOMEM;
	write_labels(job, profile, &series);
	cursor_seek(&trailer, trailer.size - sizeof(uint32_t)); /* gzip ends with the plain size */
	size = series.buffer.count + cursor_u32(&trailer);
	proto_nest(&sample, RAW_PROFILE, &pprof);
	write_id(&sample);
	proto_nest(&series, SERIES_SAMPLE, &sample);
	proto_nest(body, REQUEST_SERIES, &series);
	return (ssize_t)size;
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
	/* A profile may have 4 MiB, but one above the rate limit's 2 MB burst never passes. */
	.max_bytes = MIB,
	.max_labels = PUSH_MAX_LABELS,
	.bytes_per_second = 4000000,
	.encode = encode,
	.may_retry = may_retry,
	.read_reply = read_reply,
};
