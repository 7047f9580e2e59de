/* OTLP over HTTP: a gzipped request in Protocol Buffers, and a reply in the same. */
#include "command/agent/push/batch.h"
#include "export/gzip.h"
#include "export/otlp_fields.h"
#include "export/protobuf.h"

static ssize_t encode(const struct push_job *job, const struct bd_profile *series,
		      const char *executable, struct writer *body)
{
	const struct otlp_origin origin = {job->config->settings.service, executable, job->labels,
					   job->label_count};
	CLEANUP(gzip_deinit) struct gzip gzip;
	bool failed = gzip_init(&gzip, body) || otlp_write(series, &origin, &gzip.plain) ||
		      gzip_finish(&gzip);

	return failed ? -ENOMEM : (ssize_t)gzip.stream.total_in;
}

static bool may_retry(long status)
{
	return status == 429 || status == 502 || status == 503 || status == 504;
}

/* The bytes of a field's value, as far as the message has them; none if it is not there. */
static struct cursor find_field(struct cursor message, unsigned int field, unsigned int wire)
{
	struct cursor value;

	proto_next(&message, field, wire, &value);
	return value;
}

static struct push_reply read_reply(bool accepted, struct cursor body)
{
	struct cursor partial = find_field(body, OTLP_RESPONSE_PARTIAL, WIRE_BYTES);
	struct cursor rejected = find_field(partial, OTLP_PARTIAL_REJECTED, WIRE_VARINT);
	struct cursor text = accepted ? find_field(partial, OTLP_PARTIAL_MESSAGE, WIRE_BYTES)
				      : find_field(body, OTLP_STATUS_MESSAGE, WIRE_BYTES);

	/* A proxy refuses in plain text. */
	if (!accepted && !text.size)
		text = body;
	return (struct push_reply){accepted ? cursor_uleb(&rejected) : 0, (const char *)text.data,
				   text.size};
}

const struct backend otlp_backend = {
	.name = "otlp",
	.port = "4318",
	.path = "/v1development/profiles",
	.content_type = "application/x-protobuf",
	.content_encoding = "gzip",
	/* Far below the protocol's 64 MiB, since the next hop may be Pyroscope. */
	.max_rows = 16000,
	.max_bytes = MIB,
	.max_labels = 16,
	.describes_processes = true,
	.encode = encode,
	.may_retry = may_retry,
	.read_reply = read_reply,
};
