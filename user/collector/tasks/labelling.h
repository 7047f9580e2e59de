/*
 * The labels that the embedding program has given to processes, cgroups and the machine. Samples
 * reach the pipeline a while after they were taken, so each change is kept with its time.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/map.h"
#include "base/strings.h"
#include "event/record.h"

#define LABELS_BYTES_MAX 1024

/* Any thread may use it. */
struct labelling {
	pthread_mutex_t lock;
	struct map by_subject;
	/* A time no earlier than the last change, which rises with each. 0 until labels are set. */
	_Atomic uint64_t changed;
};

void labelling_init(struct labelling *labelling);
void labelling_deinit(struct labelling *labelling);

/* Does the work of bd_collector_set_labels(). `subject` has been through sized_read(). */
int labelling_set(struct labelling *labelling, const struct bd_target *subject, const char *labels,
		  struct bd_error *error);
/* Takes a RECORD_FORK or a RECORD_EXIT, since a pid's labels end with its process. */
int labelling_note(struct labelling *labelling, const struct record *record);
/* Forgets what no sample from `time` on can need. */
void labelling_prune(struct labelling *labelling, uint64_t time);

/* Finds the labels of a sample whose cgroups have these paths. */
void labelling_find(struct labelling *labelling, const struct record *sample,
		    const char *const *paths, size_t path_count, char labels[STRING_MAX]);
