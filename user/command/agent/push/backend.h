/* What differs between kinds of receiver: addresses, limits, encodings and replies. */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "command/agent/push/counters.h"
#include "profile/label_limit.h"

/* The sets of labels that a receiver has been sent: each maps a hash to a time in seconds. */
struct label_sets {
	struct map of_processes, of_threads, of_programs;
	struct label_census census; /* of the programs' own labels */
};

struct push_sample {
	struct profile_sample sample;
	string_id executable; /* 0 if unknown, or if the backend has no use for it */
};

/* One profile on its way to one receiver. */
struct push_job {
	const struct push_config *config;
	struct push_counters *counters;
	struct label_sets *sets;		       /* kept from one job to the next */
	struct bd_profile *profile;		       /* a copy, which fit_samples() adds to */
	struct otlp_label labels[PUSH_MAX_LABELS + 1]; /* the user's, and the host's name */
	size_t label_count;
};

/* What the body of a reply says. */
struct push_reply {
	uint64_t rejected_profiles;
	const char *text;
	size_t text_size;
};

struct backend {
	const char *name, *port, *path;
	const char *content_type, *content_encoding;
	size_t max_rows, max_bytes; /* of one request, uncompressed */
	/* The user's labels that fit in Pyroscope's 30 for a series, beside ours and its own. */
	size_t max_labels;
	uint64_t bytes_per_second; /* uncompressed; 0 for no limit */
	bool describes_processes;  /* with executables, threads' names and containers' ids */
	/* Writes the body for one series. Returns its uncompressed size, or -ENOMEM. */
	ssize_t (*encode)(const struct push_job *job, const struct bd_profile *series,
			  const char *executable, struct writer *body);
	bool (*may_retry)(long status);
	struct push_reply (*read_reply)(bool accepted, struct cursor body);
};

extern const struct backend pyroscope_backend, otlp_backend;
