#include "command/agent/push/counters.h"

#include <inttypes.h>

static const char *const outcome_names[PUSH_OUTCOMES] = {
	[PUSH_ACCEPTED] = "accepted",
	[PUSH_PARTLY_REJECTED] = "partly_rejected",
	[PUSH_REFUSED] = "refused",
	[PUSH_TOO_LARGE] = "too_large",
	[PUSH_UNAVAILABLE] = "unavailable",
	[PUSH_UNREACHABLE] = "unreachable",
	[PUSH_TIMED_OUT] = "timeout",
	[PUSH_TLS_FAILED] = "tls",
	[PUSH_NO_CREDENTIALS] = "credentials",
	[PUSH_NO_MEMORY] = "no_memory",
	[PUSH_QUEUE_FULL] = "queue_full",
	[PUSH_EXPIRED] = "expired",
};

static const char *const trim_names[PUSH_TRIMS] = {
	[TRIM_STACK] = "stack_depth",
	[TRIM_LABEL] = "label_length",
	[TRIM_SERIES] = "series",
};

#define AT(member) offsetof(struct push_counters, member)

/* One counter at `offset`, or an array of which each from `first` to before `end` has a label. */
static const struct family {
	const char *name, *help;
	size_t offset;
	const char *label;
	const char *const *values;
	size_t first, end;
} families[] = {
	{"sent_samples_total", "Samples that the receiver accepted.",
	 .offset = AT(samples[PUSH_ACCEPTED])},
	{"dropped_samples_total", "Samples that were given up.", AT(samples), "cause",
	 outcome_names, PUSH_ACCEPTED + 1, PUSH_OUTCOMES},
	{"trimmed_samples_total", "Samples that were changed to fit a limit of the receiver.",
	 AT(trimmed_samples), "limit", trim_names, 0, PUSH_TRIMS},
	{"requests_total", "Tries of a request.", AT(tries), "outcome", outcome_names, 0,
	 PUSH_QUEUE_FULL},
	{"sent_bytes_total", "Compressed size of the accepted requests.", .offset = AT(sent_bytes)},
	{"splits_total", "Extra requests made to fit the receiver's limits.", .offset = AT(splits)},
	{"rejected_profiles_total", "Profiles that OTLP replies of partial success rejected.",
	 .offset = AT(rejected_profiles)},
	{"queued_samples", "Samples that are waiting to be sent.", .offset = AT(queued_samples)},
	{"queued_bytes", "Compressed size of the waiting requests.", .offset = AT(queued_bytes)},
};

const char *push_outcome_name(enum push_outcome outcome)
{
	return outcome_names[outcome];
}

static void write_series(const struct family *family, const struct push_counters *counters,
			 struct writer *out)
{
	const uint64_t *numbers = (const uint64_t *)((const char *)counters + family->offset);

	for (size_t i = family->first; i < MAX(family->end, 1); i++) {
		writer_printf(out, "backdraft_push_%s{receiver=\"%s\"", family->name,
			      counters->url);
		if (family->label)
			writer_printf(out, ",%s=\"%s\"", family->label, family->values[i]);
		writer_printf(out, "} %" PRIu64 "\n", numbers[i]);
	}
}

void push_counters_write(const struct push_counters *counters, size_t count, struct writer *out)
{
	for (size_t i = 0; count && i < ARRAY_SIZE(families); i++) {
		const struct family *family = &families[i];

		writer_printf(out, "# HELP backdraft_push_%s %s\n# TYPE backdraft_push_%s %s\n",
			      family->name, family->help, family->name,
			      strstr(family->name, "_total") ? "counter" : "gauge");
		for (size_t j = 0; j < count; j++)
			write_series(family, &counters[j], out);
	}
}
