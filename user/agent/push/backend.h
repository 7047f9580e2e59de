/* What differs between kinds of receiver: addresses, limits, encodings and replies. */
#pragma once

#include "agent/push/config.h"
#include "agent/push/counters.h"
#include "base/cursor.h"
#include "base/map.h"
#include "export/totals.h"

/* One profile on its way to one receiver. */
struct push_job {
	const struct push_config *config;
	struct push_counters *counters;
	struct map *series;	    /* for the backend to keep from one job to the next */
	struct bd_profile *profile; /* a copy, which `fit` may change */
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
	uint64_t bytes_per_second;  /* uncompressed; 0 for no limit */
	/* Trims the profile to what the receiver accepts. May be NULL. Returns 0 or -ENOMEM. */
	int (*fit)(struct push_job *job);
	/* For qsort_r(), with the job: puts together the rows that belong in one request. */
	int (*compare_rows)(const void *left, const void *right, void *job);
	/* Writes a request's body. Returns its uncompressed size, or -ENOMEM. */
	ssize_t (*encode)(const struct push_job *job, const struct total *rows, size_t count,
			  struct writer *body);
	bool (*may_retry)(long status);
	struct push_reply (*read_reply)(bool accepted, struct cursor body);
};

extern const struct backend pyroscope_backend, otlp_backend;
